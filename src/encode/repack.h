// A copy of the slots' picture in host memory, for encoders that take another layout.
#pragma once

#include "base/error.h"
#include "picture/slot.h"

enum packing {
    PACKING_PLANES, // three of them, with ten-bit samples at the bottom of 16 bits
    PACKING_WORDS   // 4:4:4 alone, a pixel in 32 bits: VAAPI's XYUV or Y410
};

struct repack {
    enum packing packing;
    uint8_t *planes[3];
    int pitches[3];
    size_t size; // of all planes, from the first on
    bool filled;
};

// Needs finishing even after a failure.
bool repack_init(struct repack *repack, const struct slot_layout *layout, enum packing packing,
                 struct error *error);
void repack_finish(struct repack *repack);

// `changed` is what differs from the slot of the call before.
void repack_update(struct repack *repack, const struct slot *slot, const struct region *changed);
