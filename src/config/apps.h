// The sections [app NAME], of which there may be many.
#pragma once

#include "config/values.h"

enum {
    APP_KEY_COUNT = 3
};

// Their fields are those of struct app.
extern const struct key app_keys[APP_KEY_COUNT];
#define APP_COMMAND_KEY (&app_keys[0])

// `section` is what stands between the brackets, trimmed.
bool app_is_section(const char *section);
// The app that the section names, which is added unless it is there. NULL after a failure.
struct app *app_begin(struct config *config, char *section, struct error *error);

const struct key *app_key_find(const char *name, struct error *error);
