#include "pixel_format.h"

#include <spa/param/video/raw.h>
#include <string.h>

#include "fail.h"

#define NAMED(name) #name, SPA_VIDEO_FORMAT_##name

static const struct pixel_format formats[] = {
    {NAMED(BGRx), 8, 16, 8, 0},         {NAMED(BGRA), 8, 16, 8, 0},
    {NAMED(RGBx), 8, 0, 8, 16},         {NAMED(RGBA), 8, 0, 8, 16},
    {NAMED(xRGB), 8, 8, 16, 24},        {NAMED(ARGB), 8, 8, 16, 24},
    {NAMED(xBGR), 8, 24, 16, 8},        {NAMED(ABGR), 8, 24, 16, 8},
    {NAMED(xRGB_210LE), 10, 20, 10, 0}, {NAMED(ARGB_210LE), 10, 20, 10, 0},
    {NAMED(xBGR_210LE), 10, 0, 10, 20}, {NAMED(ABGR_210LE), 10, 0, 10, 20},
};

const struct pixel_format *pixel_format_find(const char *name)
{
    for (size_t i = 0; i < SPA_N_ELEMENTS(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    fail("no pixel format is called %s", name);
}

static uint32_t place(const struct pixel_format *format, uint32_t red, uint32_t green,
                      uint32_t blue)
{
    uint32_t top = (1u << format->bits) - 1;
    return (red * top + 127) / 255 << format->red | (green * top + 127) / 255 << format->green |
           (blue * top + 127) / 255 << format->blue;
}

void pixel_format_pack(const struct pixel_format *format, struct area area, uint8_t *pixels,
                       size_t stride)
{
    uint32_t spare_bits = ~place(format, 255, 255, 255);
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++) {
            uint8_t *pixel = pixels + y * stride + x * 4;
            uint32_t noise = (uint32_t)(x + y * 31) * 2654435761u;
            uint32_t word = place(format, pixel[2], pixel[1], pixel[0]) | (noise & spare_bits);
            memcpy(pixel, &word, 4);
        }
    }
}
