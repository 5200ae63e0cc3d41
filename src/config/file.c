// Reads host.conf and what overrides it, and writes it.
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <ini.h>
#include <string.h>
#include <strings.h>

#include "base/home.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "config/destinations.h"
#include "config/keys.h"
#include "config/sections.h"

#define NO_BREAK_SPACE "\xc2\xa0"

#define VARIABLE_PREFIX "PUNKTD_"

// A line of the file, or else an option or a variable.
struct place {
    const char *name; // NULL: nowhere
    int length, line;
};

struct parser {
    struct config *config;
    const char *next, *end;
    struct place place; // of the error, once there is one
    struct section section;
    struct place set_at[1 + PUSHES_MAX][KEY_LIMIT]; // of each key, and then of further pushes'
    bool has_failed;
    struct error *error;
};

static struct error place_text(struct place place)
{
    struct error text;
    error_set(&text, "%.*s", place.length, place.name);
    if (place.line)
        text_append(text.text, sizeof text.text, ":%d", place.line);
    return text;
}

// inih reports a section only with a key of its, cuts long names, and ignores what follows them.
static bool begin_section(struct parser *parser, const char *line)
{
    struct error *error = parser->error;
    char section[80], rest[2] = "#";
    if (sscanf(line, " [%79[^]]] %1s", section, rest) < 1)
        return true;
    if (!strchr("#;", rest[0]))
        return fail(error, "expected nothing after [%s]: keys go on lines of their own", section);
    return !strchr(line, ']') || section_open(&parser->section, parser->config, section, error);
}

// Text pasted from a web page has them in place of spaces. Between quotes they stay.
static void replace_no_break_spaces(char *line)
{
    char quote = '\0', *out = line;
    for (const char *in = line; *in; in++) {
        if (*in == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *in))
            quote = *in;
        if (!quote && strncmp(in, NO_BREAK_SPACE, 2) == 0) {
            *out++ = ' ';
            in++;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
}

static char *read_line(char *line, int size, void *data)
{
    struct parser *parser = data;
    if (parser->next == parser->end || parser->has_failed)
        return NULL;
    parser->place.line++;

    const char *start = parser->next, *end = start;
    while (end < parser->end && *end != '\n' && *end != '\r')
        end++;
    bool crlf = parser->end - end >= 2 && end[0] == '\r' && end[1] == '\n';
    parser->next = end + (end < parser->end) + crlf;
    text_copy(line, min_int(size, end - start + 1), start);
    replace_no_break_spaces(line);

    if (memchr(start, '\0', end - start))
        error_set(parser->error, "expected text, found a NUL byte: save the file as UTF-8");
    else if (begin_section(parser, line + (strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3)))
        return line;
    parser->has_failed = true;
    return NULL;
}

static bool starts_comment(const char *value, const char *c)
{
    return (*c == '#' || *c == ';') && (c == value || isblank((unsigned char)c[-1]));
}

// Strips quotes and a trailing comment. inih would also cut a " #" inside quotes.
static char *bare_value(char *value)
{
    if (*value != '"' && *value != '\'') {
        char *end = value;
        while (*end && !starts_comment(value, end))
            end++;
        *end = '\0';
        return text_trim(value);
    }
    for (char *quote = value; (quote = strchr(quote + 1, *value));) {
        const char *rest = quote + 1 + strspn(quote + 1, " \t");
        if (!*rest || starts_comment(rest, rest)) {
            *quote = '\0';
            return value + 1;
        }
    }
    return NULL;
}

// The shell has its own quotes and comments, so a command stays as typed. Only quotes around all of
// it go, unless they are those of a program's path.
static char *bare_command(char *value)
{
    size_t length = 0;
    while ((length = strlen(value)) >= 2 && strchr("\"'", *value) &&
           strchr(value + 1, *value) == value + length - 1) {
        char quote = *value;
        value[length - 1] = '\0';
        if (value[1] == '/' && access(value + 1, X_OK) == 0) {
            value[length - 1] = quote;
            break;
        }
        replace_no_break_spaces(++value);
        value = text_trim(value);
    }
    return value;
}

static bool set_key(struct parser *parser, const struct key *key, const char *value)
{
    if (!parser->section.app) {
        struct place *earlier = &parser->set_at[parser->section.push][key - config_keys];
        if (earlier->line && parser->place.line)
            log_warning("%s: %s replaces the value on line %d", place_text(parser->place).text,
                        key->name, earlier->line);
        *earlier = parser->place;
    }
    return section_set(&parser->section, parser->config, key, value, parser->error);
}

static bool set_as_typed(struct parser *parser, const char *name, char *typed)
{
    const struct key *key = section_find_key(&parser->section, name, parser->error);
    if (!key)
        return false;
    const char *value = key == APP_COMMAND_KEY ? bare_command(typed) : bare_value(typed);
    if (!value)
        return fail(parser->error, "%s: expected the value to end with its closing quote", name);
    return set_key(parser, key, value);
}

static int on_key(void *data, UNUSED const char *section, const char *name, const char *value)
{
    struct parser *parser = data;
    char *typed = or_abort(strdup(value));
    parser->has_failed = !set_as_typed(parser, name, typed);
    free(typed);
    return !parser->has_failed;
}

static bool parse(struct parser *parser, const char *text, size_t length)
{
    if (length > CONFIG_MAX)
        return fail(parser->error, "expected at most %d KiB", CONFIG_MAX / 1024);

    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    ini_use_stack = false;
    ini_max_line = ini_initial_alloc = CONFIG_MAX + 3;

    parser->next = text;
    parser->end = text + length;
    int line = ini_parse_stream(read_line, parser, on_key, parser);
    return !parser->has_failed &&
           (!line || fail(parser->error, "expected [section] or key = value"));
}

static bool load_file(struct parser *parser, const char *path)
{
    parser->place = (struct place){path, (int)strlen(path)};
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(parser->error, "%s", strerror(errno));
    char *text = allocate(CONFIG_MAX + 2);
    size_t length = fread(text, 1, CONFIG_MAX + 1, file);
    bool loaded =
        ferror(file) ? fail(parser->error, "%s", strerror(errno)) : parse(parser, text, length);
    free(text);
    fclose(file);
    return loaded;
}

// `name` is SECTION, the separator and KEY, with a further push's or an app's name between them. A
// shell has dealt with the value's quotes, and it has no comment.
static bool override(struct parser *parser, char *name, char separator, const char *value)
{
    bool may_be_named = strncasecmp(name, "push", 4) == 0 || strncasecmp(name, "app", 3) == 0;
    char *key_name = (may_be_named ? strrchr : strchr)(name, separator);
    if (!key_name || !value)
        return fail(parser->error, "expected SECTION.KEY=VALUE, such as video.bitrate=8M");
    *key_name++ = '\0';
    char *before_name = name + strcspn(name, (char[]){separator, ' ', '\0'});
    if (*before_name)
        *before_name = ' ';
    if (!section_open(&parser->section, parser->config, name, parser->error))
        return false;
    const struct key *key = section_find_key(&parser->section, text_trim(key_name), parser->error);
    char *copy = or_abort(strdup(value));
    bool is_set = key && set_key(parser, key, text_trim(copy));
    free(copy);
    return is_set;
}

// Returns the value, or NULL if there is none.
static const char *split_setting(const char *setting, char name[static 160])
{
    const char *equals = strchr(setting, '=');
    text_copy(name, min_int(160, equals ? (int)(equals - setting) + 1 : 160), setting);
    return equals ? equals + 1 : NULL;
}

// Kubernetes makes these for a service called punktd-web, say.
static bool describes_a_service(const char *name, const char *value)
{
    static const char forms[] = "*_@(service_host|service_port?(_*)|port_+([0-9])_*)";
    return fnmatch(forms, name, FNM_EXTMATCH) == 0 ||
           (fnmatch("*_port", name, 0) == 0 && value && strstr(value, "://"));
}

// Other programs' variables start alike.
static bool names_a_section(const char *name)
{
    char section[80];
    return sscanf(name, "%79[^_]", section) == 1 && strchr(name, '_') &&
           (strcmp(section, "app") == 0 || section_exists(section, &(struct error){0}));
}

// One that ends in a key's name was surely meant to set it.
static void warn_if_misspelt(const struct parser *parser, const char *name)
{
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "?(*_)%s", key->name);
        if (fnmatch(pattern, name, FNM_EXTMATCH) == 0) {
            log_warning("%s has no effect: expected PUNKTD_SECTION_KEY, such as PUNKTD_VIDEO_FPS",
                        place_text(parser->place).text);
            return;
        }
    }
}

// A variable's name has _ for each character that it cannot hold.
static void respell(char *name, const char *kind, const char *known)
{
    char wanted[160];
    size_t length = snprintf(wanted, sizeof wanted, "%s%s", kind, known);
    if ((size_t)(strrchr(name, '_') - name) != length)
        return;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = wanted[i];
        if (name[i] != (isalnum(c) ? tolower(c) : '_'))
            return;
    }
    memcpy(name, wanted, length);
}

static void respell_as_in_the_file(char *name, const struct config *config)
{
    for (int i = 1; i < config->push_count; i++)
        respell(name, "", config->pushes[i].section);
    for (int i = 0; i < config->app_count; i++)
        respell(name, "app ", config->apps[i].name);
}

static bool load_environment(struct parser *parser)
{
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        char name[160];
        const char *value = split_setting(*variable + strlen(VARIABLE_PREFIX), name);
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        parser->place = (struct place){*variable, (int)strcspn(*variable, "=")};
        if (describes_a_service(name, value))
            continue;
        if (!names_a_section(name)) {
            warn_if_misspelt(parser, name);
            continue;
        }
        respell_as_in_the_file(name, parser->config);
        if (!override(parser, name, '_', value))
            return false;
    }
    return true;
}

static bool load_options(struct parser *parser, const struct config_origin *origin)
{
    parser->place = (struct place){"--set", strlen("--set")};
    for (const char *const *setting = origin->settings; setting && *setting; setting++) {
        char name[160];
        const char *value = split_setting(*setting, name);
        if (!override(parser, name, '.', value))
            return false;
    }
    parser->place = (struct place){"--record", strlen("--record")};
    return !origin->record_path ||
           override(parser, (char[]){"record.path"}, '.', origin->record_path);
}

static struct place place_of(const struct parser *parser, int push, const char *section,
                             const char *name)
{
    return parser->set_at[push][key_find(section, name, parser->error) - config_keys];
}

static bool check_destination(struct parser *parser, const char *name, const char *destination,
                              const struct video_overrides *own)
{
    return destination_check(destination, config_video_with(parser->config, own).codec,
                             parser->error) ||
           fail(parser->error, "%s: %s", name, parser->error->text);
}

// What no key can check alone.
static bool check_combination(struct parser *parser)
{
    const struct config *config = parser->config;
    bool from_node = strcmp(config->source, "pipewire") == 0;
    parser->place = place_of(parser, 0, "capture", "source");
    if (from_node && !config->node[0])
        return fail(parser->error, "source = pipewire: expected node = NAME as well");
    if (!from_node && config->node[0])
        log_warning("%s: node has no effect without source = pipewire",
                    place_text(place_of(parser, 0, "capture", "node")).text);
    parser->place = place_of(parser, 0, "web", "proxy");
    if (config->proxy[0] && !config->public_url[0])
        return fail(parser->error, "proxy: expected url = https://... as well, for the links");
    parser->place = place_of(parser, 0, "web", "key");
    if (config->listen.host[0] && config->private_key[0] && !config->certificate[0])
        return fail(parser->error, "key: expected certificate = FILE as well");
    for (int i = 0, count = 0; i < config->push_count; i++) {
        const struct push_settings *push = &config->pushes[i];
        parser->place = place_of(parser, i, "push", "url");
        if (!check_destination(parser, "url", push->url, &push->video))
            return false;
        if (push->url[0] && ++count > PUSHES_MAX)
            return fail(parser->error, "expected at most %d pushes", PUSHES_MAX);
    }
    parser->place = place_of(parser, 0, "record", "path");
    return check_destination(parser, "path", config->record_path, &config->record_video);
}

static bool find_default_file(const char *name, char path[PATH_MAX])
{
    const char *chosen = getenv("XDG_CONFIG_HOME");
    char folder[PATH_MAX];
    return home_expand(folder, chosen && *chosen ? chosen : "~/.config") &&
           snprintf(path, PATH_MAX, "%s/punktd/%s.conf", folder, name) < PATH_MAX &&
           access(path, F_OK) == 0;
}

bool config_load(struct config *config, const struct config_origin *origin, struct error *error)
{
    char usual[PATH_MAX];
    const char *path = origin->path;
    if (!path && (find_default_file(origin->instance, usual) || find_default_file("host", usual)))
        path = usual;
    config_defaults(config);
    struct parser parser = {.config = config, .error = error};
    return ((!path || load_file(&parser, path)) && load_environment(&parser) &&
            load_options(&parser, origin) && check_combination(&parser)) ||
           fail(error, "%s: %s", place_text(parser.place).text, error->text);
}

static bool reads_back(const char *value, const char *quote)
{
    char typed[PATH_MAX + 2];
    snprintf(typed, sizeof typed, "%s%s%s", quote, value, quote);
    replace_no_break_spaces(typed);
    const char *read = bare_value(text_trim(typed));
    return read && strcmp(read, value) == 0;
}

// Nothing escapes a quote, but a value from a file has a way to be written: as it was typed.
static const char *quote_for(const char *value)
{
    return reads_back(value, "") ? "" : reads_back(value, "\"") ? "\"" : "'";
}

static void print_key(const struct key *key, const void *fields, FILE *file)
{
    char value[PATH_MAX];
    key->type->format((const char *)fields + key->offset, value, sizeof value);
    const char *quote = key == APP_COMMAND_KEY ? "" : quote_for(value);
    fprintf(file, "%s =%s%s%s%s\n", key->name, *value ? " " : "", quote, value, quote);
}

void config_print(const struct config *config, FILE *file)
{
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        if (key == config_keys || strcmp(key->section, key[-1].section) != 0)
            fprintf(file, "%s[%s]\n", key == config_keys ? "" : "\n", key->section);
        print_key(key, config, file);
    }
    for (int i = 1; i < config->push_count; i++) {
        fprintf(file, "\n[%s]\n", config->pushes[i].section);
        for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
            if (strcmp(key->section, "push") == 0)
                print_key(key, (const char *)config + push_offset(i), file);
        }
    }
    for (const struct app *app = config->apps; app < config->apps + config->app_count; app++) {
        fprintf(file, "\n[app %s]\n", app->name);
        for (int i = 0; i < APP_KEY_COUNT; i++)
            print_key(&app_keys[i], app, file);
    }
}
