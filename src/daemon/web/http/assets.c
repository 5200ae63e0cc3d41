#include "daemon/web/http/assets.h"

#include <string.h>

#include "base/embed.h"

// web.mk writes page/files.h, with a line PAGE_FILE(symbol, "name") for each file.
#define PAGE_FILE(symbol, name) EMBED(symbol, "page/" name);
#include PAGE_FILES
#undef PAGE_FILE

static const struct file {
    const char *path, *start, *end;
} files[] = {
#define PAGE_FILE(symbol, name) {"/" name, symbol, symbol##_end},
#include PAGE_FILES
    {NULL},
};

static const char *media_type(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},         {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},     {".svg", "image/svg+xml"},
        {".webmanifest", "application/manifest+json"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (strcmp(strrchr(path, '.'), types[i][0]) == 0)
            return types[i][1];
    }
    return "application/octet-stream";
}

struct asset asset_find(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    for (const struct file *file = files; file->path; file++) {
        if (strcmp(path, file->path) == 0)
            return (struct asset){media_type(path), file->start, file->end - file->start};
    }
    return (struct asset){0};
}
