// The table of keys, which drives parsing, the defaults and `punktd check`.
#pragma once

#include "config/config.h"

struct key;

// A kind of value. `parse` leaves `field` alone when it fails, and says what it expected.
struct value_type {
    bool (*parse)(const struct key *key, const char *text, void *field, struct error *error);
    void (*format)(const void *field, char *text, size_t size);
};

struct key {
    const char *section;
    const char *name;
    const char *default_value;
    const struct value_type *type;
    const char *words;   // the keywords that it takes, with spaces between them
    size_t offset, size; // of its field in struct config
    unsigned effects;    // enum config_effect
};

enum {
    KEY_LIMIT = 64
};
extern const struct key config_keys[];
extern const size_t config_key_count;

// Ignores case. For a name that does not exist, the error offers the nearest one.
const struct key *key_find(const char *section, const char *name, struct error *error);
bool section_exists(const char *section, struct error *error);
