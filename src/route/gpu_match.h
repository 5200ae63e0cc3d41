// Picks the same card in Vulkan and EGL as the encoder uses.
#pragma once

#include "route/route.h"

struct gpu_identity {
    int index; // among the devices that can import dmabufs
    const char *name;
    uint8_t uuid[GPU_UUID_SIZE];
    dev_t render_node; // 0: unknown
    bool software;
};

// When it does not match, the error says why.
bool gpu_matches(const struct route_options *options, const struct gpu_identity *gpu,
                 struct error *error);
