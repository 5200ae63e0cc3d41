// A slot holds one finished picture, cursor included: routes write slots, encoders read them.
#pragma once

#include "picture/region.h"

// Two are enough: the encoder holds one at most, and the newest frame replaces one that waits.
enum {
    SLOT_COUNT = 2
};

// Slots are painted in whole tiles, which are H.264's macroblocks.
enum {
    TILE = 16
};

// Bit flags, so that routes and encoders can name all they work with.
enum slot_memory {
    SLOT_HOST = 1,
    SLOT_CUDA = 2,
    SLOT_DMABUF = 4
};

enum colour_matrix {
    MATRIX_BT709,  // with BT.709's primaries and transfer
    MATRIX_BT2020, // with BT.2020's primaries, and PQ
    MATRIX_BT601   // with BT.709's primaries and transfer, which are the screen's
};

// YCbCr. 4:2:0 is a luma plane and a plane of Cb, Cr pairs (NV12, P010), each pair the
// mean of its four pixels; 4:4:4 is three planes. Ten-bit samples fill the top of 16 bits.
struct slot_format {
    int width, height; // both even
    int depth;
    bool full_chroma;
    enum colour_matrix matrix;
    bool full_range;
};

// Plane n starts n * rows * pitch bytes in.
struct slot_layout {
    struct slot_format format;
    int pitch;
    int rows;
};

struct slot {
    enum slot_memory memory;
    struct slot_layout layout;
    uint8_t *host;            // SLOT_HOST
    uint64_t device;          // SLOT_CUDA
    struct CUevent_st *ready; // SLOT_CUDA: follows the last write, on the capture stream
    int dmabuf;               // SLOT_DMABUF: linear; the route owns the descriptor
    size_t dmabuf_size;
};

struct slot_layout slot_layout_for(struct slot_format format, enum slot_memory memory);

static inline int layout_sample_bytes(const struct slot_layout *layout)
{
    return layout->format.depth > 8 ? 2 : 1;
}

static inline int layout_planes(const struct slot_layout *layout)
{
    return layout->format.full_chroma ? 3 : 2;
}

// Of all planes together.
static inline int layout_total_rows(const struct slot_layout *layout)
{
    return layout->format.full_chroma ? 3 * layout->rows : layout->rows * 3 / 2;
}

static inline size_t layout_size(const struct slot_layout *layout)
{
    return (size_t)layout->pitch * layout_total_rows(layout);
}

// Where `area` of the picture lies in one plane: in bytes across, and rows from the slot's start.
struct rect layout_plane_bytes(const struct slot_layout *layout, int plane, struct rect area);

// Allocates a slot in host memory, or returns false. Free `host`.
bool host_slot_init(struct slot *slot, const struct slot_layout *layout);
