#include "base/json.h"

#include "base/clock.h"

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

json_t *json_number_or_null(int number)
{
    return number ? json_integer(number) : json_null();
}

json_t *json_from_samples(const struct samples *samples)
{
    return json_pack("{sf sf}", "p50", milliseconds(samples_percentile(samples, 50)), "p99",
                     milliseconds(samples_percentile(samples, 99)));
}

json_t *json_add_fields(json_t *object, const struct json_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, fields[i].name, fields[i].value);
    return object;
}
