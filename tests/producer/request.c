#include "request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fail.h"

void request_parse(struct request *request, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    *request = (struct request){.command = strsep(&line, "\t")};
    while (line) {
        char *value = strsep(&line, "\t");
        const char *key = strsep(&value, "=");
        if (!value || request->count == REQUEST_MAX_OPTIONS)
            fail("cannot read the option %s", key);
        request->options[request->count++] = (struct request_option){key, value, false};
    }
}

void request_finish(const struct request *request)
{
    for (size_t i = 0; i < request->count; i++)
        if (!request->options[i].used)
            fail("%s has no use for %s", request->command, request->options[i].key);
}

const char *request_text(struct request *request, const char *key, const char *fallback)
{
    for (size_t i = 0; i < request->count; i++) {
        if (strcmp(request->options[i].key, key) == 0) {
            request->options[i].used = true;
            return request->options[i].value;
        }
    }
    return fallback;
}

int64_t request_integer(struct request *request, const char *key, int64_t fallback)
{
    request_tuple(request, key, &fallback, 1);
    return fallback;
}

double request_real(struct request *request, const char *key, double fallback)
{
    const char *text = request_text(request, key, NULL);
    if (!text)
        return fallback;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end)
        fail("%s is not a number", key);
    return value;
}

size_t request_list(struct request *request, const char *key, int64_t *values, size_t limit)
{
    size_t count = 0;
    for (const char *text = request_text(request, key, ""); *text;) {
        char *end;
        int64_t value = strtoll(text, &end, 0);
        if (end == text || count == limit)
            fail("%s takes at most %zu integers", key, limit);
        values[count++] = value;
        text = end + (*end == ',');
    }
    return count;
}

bool request_tuple(struct request *request, const char *key, int64_t *values, size_t count)
{
    if (!request_text(request, key, NULL))
        return false;
    if (request_list(request, key, values, count) != count)
        fail("%s takes %zu integers", key, count);
    return true;
}

void *request_file(struct request *request, const char *key, size_t size)
{
    const char *path = request_text(request, key, NULL);
    if (!path)
        return NULL;
    void *content = allocate(size);
    FILE *file = fopen(path, "rb");
    if (!file || fread(content, 1, size, file) != size || fgetc(file) != EOF)
        fail("%s does not hold %zu bytes", path, size);
    fclose(file);
    return content;
}
