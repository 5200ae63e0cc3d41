// Picks the same card in Vulkan and EGL as the encoder uses, and explains a search that fails.
#pragma once

#include <sys/types.h>

#include "route/route.h"

#define GPU_DRIVER_REMEDY                                                                    \
    "install the GPU's driver with its ICD files; a container also needs /dev/dri, and for " \
    "NVIDIA NVIDIA_DRIVER_CAPABILITIES=all"

struct gpu_identity {
    const char *name;
    uint8_t uuid[GPU_UUID_SIZE];
    dev_t render_node; // 0: unknown
    bool software;
};

struct gpu_search {
    const struct route_options *options;
    struct error *error; // gathers the reason against each device
    struct error reason;
    int tried, usable;
};

// Whether this is the device to use. For one that cannot import dmabufs, put that in
// `search->reason` and pass NULL.
bool gpu_search_try(struct gpu_search *search, const struct gpu_identity *gpu);

// The device number of the node at `path`, or 0.
dev_t gpu_node_number(const char *path);

// What to do about a device that cannot import dmabufs.
const char *gpu_import_remedy(const struct gpu_identity *gpu);
