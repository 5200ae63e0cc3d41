// Sections, and their keys. Of [app NAME] and [push NAME] there may be many.
#pragma once

#include "config/values.h"

enum {
    APP_KEY_COUNT = 3
};

// Their fields are those of struct app.
extern const struct key app_keys[APP_KEY_COUNT];
#define APP_COMMAND_KEY (&app_keys[0])

struct section {
    char name[80];   // as the table of keys has it
    struct app *app; // NULL: it is another kind
    int push;        // which of the config's; 0 for any other kind
};

// `typed` is what stands between the brackets, and is spoilt. A named one is added to the config
// unless it is there.
bool section_open(struct section *section, struct config *config, char *typed, struct error *error);

const struct key *section_find_key(const struct section *section, const char *name,
                                   struct error *error);
bool section_set(const struct section *section, struct config *config, const struct key *key,
                 const char *value, struct error *error);

// What the offsets of a push's keys count from.
static inline size_t push_offset(int push)
{
    return push * sizeof(struct push_settings);
}
