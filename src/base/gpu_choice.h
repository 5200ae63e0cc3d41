// Which GPU the user asked for.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    GPU_UUID_SIZE = 16
};

struct gpu_choice {
    enum {
        GPU_AUTO,
        GPU_BY_INDEX,
        GPU_BY_UUID
    } by;
    int index;
    uint8_t uuid[GPU_UUID_SIZE];
};

static inline bool gpu_is_chosen(const struct gpu_choice *choice, int index, const uint8_t *uuid)
{
    if (choice->by == GPU_BY_UUID)
        return memcmp(choice->uuid, uuid, GPU_UUID_SIZE) == 0;
    return choice->by == GPU_AUTO || choice->index == index;
}
