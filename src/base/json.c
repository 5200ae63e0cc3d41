#include "base/json.h"

#include <limits.h>

#include "base/text.h"

json_t *json_from_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char ascii[PATH_MAX];
    TEXT_COPY(ascii, text);
    for (char *c = ascii; *c; c++)
        *c = *c & 0x80 ? '?' : *c;
    return json_string(ascii);
}

json_t *json_text_or_null(const char *text)
{
    return text && *text ? json_from_text(text) : json_null();
}
