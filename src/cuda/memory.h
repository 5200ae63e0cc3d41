// Slots in CUDA memory, and copies to and from them.
#pragma once

#include "cuda/context.h"
#include "picture/slot.h"

// Frees `*memory` if there is any, and zeroes it.
void cuda_free(CUdeviceptr *memory);

bool cuda_allocate_zeroes(CUdeviceptr *memory, size_t size, CUstream stream, struct error *error);

// Gives a slot its `ready` event, and memory unless it has some already.
bool cuda_slot_init(struct slot *slot, struct error *error);
// Frees both.
void cuda_slot_finish(struct slot *slot);

// Marks the slot ready once the capture stream has done all that it was given so far.
bool cuda_slot_written(const struct cuda *cuda, const struct slot *slot, struct error *error);

// Rows of bytes, in one of three places.
struct cuda_surface {
    const void *host;
    CUdeviceptr device;
    CUarray array;
    int pitch;
};

static inline struct cuda_surface cuda_slot_surface(const struct slot *slot)
{
    return (struct cuda_surface){slot->host, slot->device, NULL, slot->layout.pitch};
}

// Enqueues a copy of the same rectangle of bytes from one surface to the other.
bool cuda_copy(CUstream stream, struct cuda_surface to, struct cuda_surface from, struct rect bytes,
               struct error *error);

// The same for areas of the picture, in every plane.
bool cuda_copy_areas(CUstream stream, struct cuda_surface to, struct cuda_surface from,
                     const struct slot_layout *layout, const struct rect *areas, int count,
                     struct error *error);

// Copies bytes to the host, in the stream's order, and waits.
bool cuda_read(CUstream stream, void *to, CUdeviceptr from, int size, struct error *error);

// Copies a whole slot to layout_size() bytes at `to`, in the capture stream's order, and waits.
bool cuda_read_slot(const struct cuda *cuda, const struct slot *slot, void *to,
                    struct error *error);
