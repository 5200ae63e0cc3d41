// The 32-bit RGB formats that compositors send.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "scene.h"

struct pixel_format {
    const char *name; // PipeWire's
    uint32_t spa;
    int bits;             // of each colour
    int red, green, blue; // their positions in a little-endian word
};

// Fails for an unknown name.
const struct pixel_format *pixel_format_find(const char *name);

// Converts an area from BGRx in place, and fills the bits that are no colour with noise.
void pixel_format_pack(const struct pixel_format *format, struct area area, uint8_t *pixels,
                       size_t stride);
