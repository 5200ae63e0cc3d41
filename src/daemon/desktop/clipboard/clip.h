// What a clipboard holds. It never changes, and is shared by counting references on the loop.
#pragma once

#include "base/error.h"

enum clip_kind {
    CLIP_TEXT,  // UTF-8 with no NUL in it
    CLIP_IMAGE, // PNG
    CLIP_OTHER, // anything, which is only kept for the desktop
};

struct clip {
    int references;
    enum clip_kind kind;
    size_t size;
    char bytes[]; // with a NUL after them
};

size_t clip_limit(enum clip_kind kind);

// Copies the bytes. Returns NULL if they are not of that kind, or too many.
struct clip *clip_create(enum clip_kind kind, const char *bytes, size_t size, struct error *error);

// All three take NULL too. clip_unref returns NULL.
struct clip *clip_ref(struct clip *clip);
struct clip *clip_unref(struct clip *clip);
bool clip_equal(const struct clip *a, const struct clip *b);
