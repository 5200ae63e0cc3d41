// The page's files, which are compiled in.
#pragma once

#include "base/util.h"

struct asset {
    const char *type; // its media type
    const char *bytes;
    size_t size;
};

// By the path in its URL. `bytes` is NULL if there is no such file.
struct asset asset_find(const char *path);
