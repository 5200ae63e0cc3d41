#include "config/destinations.h"

#include <strings.h>

#include "config/values.h"

static bool parse_recording(const struct key *key, const char *text, void *field,
                            struct error *error)
{
    const char *ending = strrchr(text, '.');
    if (is_one_of("none", text))
        text = "";
    else if (*text && strcmp(text, "-") != 0 && !(ending && is_one_of(".h264", ending)))
        return fail(error, "expected a path that ends in .h264, or - for standard output");
    return parse_text(key, text, field, error);
}
const struct value_type recording_value = {parse_recording, format_text};

static bool parse_url(const struct key *key, const char *text, void *field, struct error *error)
{
    if (is_one_of("none", text))
        text = "";
    else if (*text && strncasecmp(text, "srt://", 6) != 0 && strncasecmp(text, "rtmp://", 7) != 0 &&
             strncasecmp(text, "udp://", 6) != 0)
        return fail(error, "expected a URL that starts with srt://, rtmp:// or udp://");
    return parse_text(key, text, field, error);
}
const struct value_type url_value = {parse_url, format_text};
