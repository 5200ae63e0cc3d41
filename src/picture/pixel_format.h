// The forms in which a desktop's pixels arrive. Each pixel is one little-endian 32-bit word.
#pragma once

#include "base/util.h"

// The names in PipeWire, DRM and Vulkan, the bits of a channel, and the shifts of red, green and
// blue. A screen's alpha means nothing, so the forms with alpha read like those without.
// clang-format off
#define PIXEL_FORMATS(X) \
    X(BGRx,       XRGB8888,    B8G8R8A8_UNORM,           8,  16, 8,  0) \
    X(BGRA,       ARGB8888,    B8G8R8A8_UNORM,           8,  16, 8,  0) \
    X(RGBx,       XBGR8888,    R8G8B8A8_UNORM,           8,  0,  8,  16) \
    X(RGBA,       ABGR8888,    R8G8B8A8_UNORM,           8,  0,  8,  16) \
    X(xRGB_210LE, XRGB2101010, A2R10G10B10_UNORM_PACK32, 10, 20, 10, 0) \
    X(ARGB_210LE, ARGB2101010, A2R10G10B10_UNORM_PACK32, 10, 20, 10, 0) \
    X(xBGR_210LE, XBGR2101010, A2B10G10R10_UNORM_PACK32, 10, 0,  10, 20) \
    X(ABGR_210LE, ABGR2101010, A2B10G10R10_UNORM_PACK32, 10, 0,  10, 20)
// clang-format on

enum pixel_format {
#define X(name, ...) PIXEL_##name,
    PIXEL_FORMATS(X)
#undef X
    PIXEL_FORMAT_COUNT
};

enum {
    PIXEL_BYTES = 4
};

struct pixel_format_info {
    const char *name;
    uint32_t drm;
    int bits;
    int red_shift, green_shift, blue_shift;
};

extern const struct pixel_format_info pixel_formats[PIXEL_FORMAT_COUNT];

// Some dmabuf modifiers of one pixel format, the preferred ones first.
struct modifiers {
    int count;
    uint64_t values[64];
};

// Ignores one that is there already or does not fit.
void modifiers_add(struct modifiers *modifiers, uint64_t modifier);
bool modifiers_contain(const struct modifiers *modifiers, uint64_t modifier);

// Whether a GPU that `takes` these can read a buffer with this one of a desktop's `offered`.
bool modifier_is_shared(const struct modifiers *offered, const struct modifiers *takes,
                        uint64_t modifier);

// The kinds of dmabuf that a desktop can send, or that punktd takes.
struct dmabuf_kinds {
    struct modifiers formats[PIXEL_FORMAT_COUNT];
};

int dmabuf_kinds_count(const struct dmabuf_kinds *kinds);
bool dmabuf_kinds_equal(const struct dmabuf_kinds *a, const struct dmabuf_kinds *b);
