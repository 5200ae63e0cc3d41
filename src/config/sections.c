#include "config/sections.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "config/keys.h"

#define FIELD(name) offsetof(struct app, name), sizeof(((struct app *)NULL)->name)

const struct key app_keys[APP_KEY_COUNT] = {
    {"app", "command", "", &text_value, "", FIELD(command)},
    {"app", "directory", "", &text_value, "", FIELD(directory)},
    {"app", "cover", "", &text_value, "", FIELD(cover)},
};

// The name that follows `kind`, which may be empty; NULL for another kind. As in git's files, it
// may be quoted: [app "My Game"].
static char *name_after(char *typed, const char *kind)
{
    size_t length = strlen(kind);
    if (strncasecmp(typed, kind, length) != 0 ||
        (typed[length] && !isblank((unsigned char)typed[length])))
        return NULL;
    char *name = text_trim(typed + length);
    while ((length = strlen(name)) >= 2 && strchr("\"'", *name) && name[length - 1] == *name) {
        name[length - 1] = '\0';
        name = text_trim(name + 1);
    }
    return name;
}

static bool open_app(struct section *section, struct config *config, const char *name,
                     struct error *error)
{
    struct app *app = config->apps, *end = app + config->app_count;
    while (app < end && strcasecmp(app->name, name) != 0)
        app++;
    section->app = app;
    if (app < end)
        return true;
    if (!*name || strlen(name) >= sizeof app->name)
        return fail(error, "expected [app NAME], with a name of at most %zu bytes",
                    sizeof app->name - 1);
    if (config->app_count == APPS_MAX)
        return fail(error, "expected at most %d apps", APPS_MAX);
    config->app_count++;
    TEXT_COPY(app->name, name);
    return true;
}

// Its name goes into the labels of metrics as it is.
static bool open_push(struct section *section, struct config *config, const char *name,
                      struct error *error)
{
    char title[sizeof config->pushes->section];
    const char *end = name;
    while (isalnum((unsigned char)*end) || (*end && strchr("-_. ", *end)))
        end++;
    if (*end || snprintf(title, sizeof title, "push %s", name) >= (int)sizeof title)
        return fail(error, "expected [push NAME], with up to %zu letters, digits, - and _",
                    sizeof title - sizeof "push ");
    TEXT_COPY(section->name, "push");
    for (section->push = 1; section->push < config->push_count; section->push++) {
        if (strcasecmp(config->pushes[section->push].section, title) == 0)
            return true;
    }
    if (config->push_count == ARRAY_SIZE(config->pushes))
        return fail(error, "expected at most %d pushes", PUSHES_MAX);
    TEXT_COPY(config->pushes[section->push].section, title);
    config->push_count++;
    return true;
}

bool section_open(struct section *section, struct config *config, char *typed, struct error *error)
{
    typed = text_trim(typed);
    *section = (struct section){0};
    const char *name = name_after(typed, "app");
    if (name)
        return open_app(section, config, name, error);
    name = name_after(typed, "push");
    if (name && *name)
        return open_push(section, config, name, error);
    TEXT_COPY(section->name, typed);
    return section_exists(typed, error);
}

const struct key *section_find_key(const struct section *section, const char *name,
                                   struct error *error)
{
    if (!section->app)
        return key_find(section->name, name, error);
    for (const struct key *key = app_keys; key < app_keys + APP_KEY_COUNT; key++) {
        if (strcasecmp(name, key->name) == 0)
            return key;
    }
    error_set(error, "%.64s: unknown key: expected one of: command directory cover", name);
    return NULL;
}

bool section_set(const struct section *section, struct config *config, const struct key *key,
                 const char *value, struct error *error)
{
    if (!section->app)
        return key_set(key, (char *)config + push_offset(section->push), value, error);
    return parse_text(key, value, (char *)section->app + key->offset, error) ||
           fail(error, "%s: %s", key->name, error->text);
}
