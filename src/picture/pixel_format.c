#include "picture/pixel_format.h"

#include <drm_fourcc.h>

const struct pixel_format_info pixel_formats[PIXEL_FORMAT_COUNT] = {
#define X(name, drm, vulkan, ...) {#name, DRM_FORMAT_##drm, __VA_ARGS__},
    PIXEL_FORMATS(X)
#undef X
};

bool modifiers_contain(const struct modifiers *modifiers, uint64_t modifier)
{
    for (int i = 0; i < modifiers->count; i++) {
        if (modifiers->values[i] == modifier)
            return true;
    }
    return false;
}

void modifiers_add(struct modifiers *modifiers, uint64_t modifier)
{
    if (modifiers->count < (int)ARRAY_SIZE(modifiers->values) &&
        !modifiers_contain(modifiers, modifier))
        modifiers->values[modifiers->count++] = modifier;
}

// A desktop that names its tilings, and none that the GPU knows, renders on another GPU.
static bool is_foreign(const struct modifiers *offered, const struct modifiers *takes)
{
    bool tiled = false;
    for (int i = 0; i < offered->count; i++) {
        uint64_t modifier = offered->values[i];
        if (modifier == DRM_FORMAT_MOD_LINEAR || modifier == DRM_FORMAT_MOD_INVALID)
            continue;
        if (modifiers_contain(takes, modifier))
            return false;
        tiled = true;
    }
    return tiled;
}

// Another GPU's buffer with no modifier may well import, and is then read in the wrong layout.
bool modifier_is_shared(const struct modifiers *offered, const struct modifiers *takes,
                        uint64_t modifier)
{
    return modifiers_contain(takes, modifier) &&
           !(modifier == DRM_FORMAT_MOD_INVALID && is_foreign(offered, takes));
}

int dmabuf_kinds_count(const struct dmabuf_kinds *kinds)
{
    int count = 0;
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++)
        count += kinds->formats[format].count;
    return count;
}

bool dmabuf_kinds_equal(const struct dmabuf_kinds *a, const struct dmabuf_kinds *b)
{
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        for (int i = 0; i < a->formats[format].count; i++) {
            if (!modifiers_contain(&b->formats[format], a->formats[format].values[i]))
                return false;
        }
    }
    return dmabuf_kinds_count(a) == dmabuf_kinds_count(b);
}
