// Reads and writes host.conf.
#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "base/home.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "config/apps.h"
#include "config/destinations.h"
#include "config/keys.h"

#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
    struct config *config;
    const char *name;
    const char *next, *end;
    bool path_is_replaced;
    int line;
    int key_lines[KEY_LIMIT]; // where each key was set; 0: not yet
    struct app *app;          // whose section it is in; NULL: another's
    int error_line;           // 0: no error yet
    struct error *error;
};

// inih reports a section only with a key of its, cuts long names, and ignores what follows them.
static bool begin_section(struct parser *parser, const char *line)
{
    struct error *error = parser->error;
    char section[80], rest[2] = "#";
    if (sscanf(line, " [%79[^]]] %1s", section, rest) < 1)
        return true;
    if (!strchr("#;", rest[0]))
        return fail(error, "expected nothing after [%s]: keys go on lines of their own", section);
    if (!strchr(line, ']'))
        return true;
    char *name = text_trim(section);
    parser->app = app_is_section(name) ? app_begin(parser->config, name, error) : NULL;
    return app_is_section(name) ? parser->app != NULL : section_exists(name, error);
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
    if (parser->next == parser->end || parser->error_line)
        return NULL;
    parser->line++;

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
    parser->error_line = parser->line;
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

static bool set_app_key(struct parser *parser, const char *name, char *typed)
{
    const struct key *key = app_key_find(name, parser->error);
    if (!key)
        return false;
    const char *value = key == APP_COMMAND_KEY ? bare_command(typed) : bare_value(typed);
    if (!value)
        return fail(parser->error, "%s: expected the value to end with its closing quote", name);
    return parse_text(key, value, (char *)parser->app + key->offset, parser->error) ||
           fail(parser->error, "%s: %s", key->name, parser->error->text);
}

static bool set_key(struct parser *parser, const char *section, const char *name, char *typed)
{
    if (parser->app)
        return set_app_key(parser, name, typed);
    const struct key *key = key_find(section, name, parser->error);
    if (!key)
        return false;
    const char *value = bare_value(typed);
    if (!value)
        return fail(parser->error, "%s: expected the value to end with its closing quote", name);

    int *line = &parser->key_lines[key - config_keys];
    if (*line)
        log_warning("%s:%d: %s replaces the value on line %d", parser->name, parser->line,
                    key->name, *line);
    *line = parser->line;
    return config_set(parser->config, key->section, key->name, value, parser->error);
}

static int on_key(void *data, const char *section, const char *name, const char *value)
{
    struct parser *parser = data;
    char section_copy[80];
    TEXT_COPY(section_copy, section);
    char *typed = strcpy(allocate(strlen(value) + 1), value);
    if (!set_key(parser, text_trim(section_copy), name, typed))
        parser->error_line = parser->line;
    free(typed);
    return !parser->error_line;
}

static int line_of(const struct parser *parser, const char *section, const char *name)
{
    return parser->key_lines[key_find(section, name, parser->error) - config_keys];
}

static int check_destination(const struct parser *parser, const char *section, const char *name,
                             const char *destination, enum codec codec)
{
    if (destination_check(destination, codec, parser->error))
        return 0;
    error_set(parser->error, "%s: %s", name, parser->error->text);
    return line_of(parser, section, name);
}

// What no key can check alone. Returns the line at fault, or 0.
static int check_combination(const struct parser *parser)
{
    const struct config *config = parser->config;
    bool from_node = strcmp(config->source, "pipewire") == 0;
    if (from_node && !config->node[0]) {
        error_set(parser->error, "source = pipewire: expected node = NAME as well");
        return line_of(parser, "capture", "source");
    }
    if (!from_node && config->node[0])
        log_warning("%s:%d: node has no effect without source = pipewire", parser->name,
                    line_of(parser, "capture", "node"));
    int line =
        check_destination(parser, "push", "url", config->push_url, config_push_video(config).codec);
    if (line || parser->path_is_replaced)
        return line;
    return check_destination(parser, "record", "path", config->record_path,
                             config_record_video(config).codec);
}

static bool parse(struct config *config, const char *name, const char *text, size_t length,
                  bool path_is_replaced, struct error *error)
{
    if (length > CONFIG_MAX)
        return fail(error, "%s: expected at most %d KiB", name, CONFIG_MAX / 1024);

    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    ini_use_stack = false;
    ini_max_line = ini_initial_alloc = CONFIG_MAX + 3;

    config_defaults(config);
    struct parser parser = {config, name, text, text + length, path_is_replaced, .error = error};
    int line = ini_parse_stream(read_line, &parser, on_key, &parser);
    if (parser.error_line)
        line = parser.error_line;
    else if (line)
        error_set(error, "expected [section] or key = value");
    else
        line = check_combination(&parser);
    return line == 0 || fail(error, "%s:%d: %s", name, line, error->text);
}

static bool load_file(struct config *config, const char *path, bool path_is_replaced,
                      struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "%s: %s", path, strerror(errno));
    char *text = allocate(CONFIG_MAX + 2);
    size_t length = fread(text, 1, CONFIG_MAX + 1, file);
    bool loaded = ferror(file) ? fail(error, "%s: %s", path, strerror(errno))
                               : parse(config, path, text, length, path_is_replaced, error);
    free(text);
    fclose(file);
    return loaded;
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
    if (path && !load_file(config, path, origin->record_path != NULL, error))
        return false;
    return !origin->record_path ||
           (config_set(config, "record", "path", origin->record_path, error) &&
            destination_check(config->record_path, config_record_video(config).codec, error)) ||
           fail(error, "--record: %s", error->text);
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
    for (const struct app *app = config->apps; app < config->apps + config->app_count; app++) {
        fprintf(file, "\n[app %s]\n", app->name);
        for (int i = 0; i < APP_KEY_COUNT; i++)
            print_key(&app_keys[i], app, file);
    }
}
