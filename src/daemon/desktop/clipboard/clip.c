#include "daemon/desktop/clipboard/clip.h"

#include <jansson.h>
#include <string.h>

#include "base/limits.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

size_t clip_limit(enum clip_kind kind)
{
    return kind == CLIP_TEXT ? CLIPBOARD_LIMIT : CLIPBOARD_IMAGE_LIMIT;
}

static bool check(enum clip_kind kind, const char *bytes, size_t size, struct error *error)
{
    if (size > clip_limit(kind))
        return fail(error, "it is larger than %zu MiB", clip_limit(kind) >> 20);
    if (kind == CLIP_IMAGE)
        return (size > strlen(PNG_SIGNATURE) &&
                memcmp(bytes, PNG_SIGNATURE, strlen(PNG_SIGNATURE)) == 0) ||
               fail(error, "it is not a PNG image");
    if (kind == CLIP_OTHER)
        return true;
    json_auto_t *text = memchr(bytes, '\0', size) ? NULL : json_stringn(bytes, size);
    return text || fail(error, "it is not text in UTF-8");
}

struct clip *clip_create(enum clip_kind kind, const char *bytes, size_t size, struct error *error)
{
    if (!check(kind, bytes, size, error))
        return NULL;
    struct clip *clip = or_abort(malloc(sizeof *clip + size + 1));
    *clip = (struct clip){.references = 1, .kind = kind, .size = size};
    memcpy(clip->bytes, bytes, size);
    clip->bytes[size] = '\0';
    return clip;
}

struct clip *clip_ref(struct clip *clip)
{
    if (clip)
        clip->references++;
    return clip;
}

struct clip *clip_unref(struct clip *clip)
{
    if (clip && --clip->references == 0)
        free(clip);
    return NULL;
}

bool clip_equal(const struct clip *a, const struct clip *b)
{
    return a && b && a->kind == b->kind && a->size == b->size &&
           memcmp(a->bytes, b->bytes, a->size) == 0;
}
