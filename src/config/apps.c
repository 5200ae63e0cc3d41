#include "config/apps.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define WORD "app"
#define FIELD(name) offsetof(struct app, name), sizeof(((struct app *)NULL)->name)

const struct key app_keys[APP_KEY_COUNT] = {
    {WORD, "command", "", &text_value, "", FIELD(command)},
    {WORD, "directory", "", &text_value, "", FIELD(directory)},
    {WORD, "cover", "", &text_value, "", FIELD(cover)},
};

bool app_is_section(const char *section)
{
    return strncasecmp(section, WORD, strlen(WORD)) == 0 &&
           (!section[strlen(WORD)] || isblank((unsigned char)section[strlen(WORD)]));
}

// As in git's files: [app "My Game"].
static char *without_quotes(char *name)
{
    for (size_t length;
         (length = strlen(name)) >= 2 && strchr("\"'", *name) && name[length - 1] == *name;) {
        name[length - 1] = '\0';
        name = text_trim(name + 1);
    }
    return name;
}

struct app *app_begin(struct config *config, char *section, struct error *error)
{
    const char *name = without_quotes(text_trim(section + strlen(WORD)));
    struct app *app = config->apps, *end = app + config->app_count;
    while (app < end && strcasecmp(app->name, name) != 0)
        app++;
    if (app < end)
        return app;
    if (!*name || strlen(name) >= sizeof app->name) {
        error_set(error, "expected [app NAME], with a name of at most %zu bytes",
                  sizeof app->name - 1);
        return NULL;
    }
    if (config->app_count == APPS_MAX) {
        error_set(error, "expected at most %d apps", APPS_MAX);
        return NULL;
    }
    config->app_count++;
    TEXT_COPY(app->name, name);
    return app;
}

const struct key *app_key_find(const char *name, struct error *error)
{
    for (const struct key *key = app_keys; key < app_keys + APP_KEY_COUNT; key++) {
        if (strcasecmp(name, key->name) == 0)
            return key;
    }
    error_set(error, "%.64s: unknown key: expected one of: command directory cover", name);
    return NULL;
}
