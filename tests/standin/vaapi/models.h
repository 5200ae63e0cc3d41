// The GPUs that the VAAPI stand-in can be. STANDIN_DRI names one for each render node from
// renderD128 on, with commas between them; an empty name leaves a gap.
#pragma once

#include <stdbool.h>

struct model {
    const char *name;
    const char *kernel_driver;  // NULL: the user may not open the node
    unsigned normal, low_power; // the VA_RC_ modes of each entry point
    bool lacks_firmware;        // low-power rate control is offered, and fails
    // Mesa 22 takes no packed headers, has no vaSyncBuffer and derives no images. Intel's does all.
    bool like_mesa;
    bool recent; // it has HEVC and AV1 too, and Intel's has 4:4:4 HEVC
};

// NULL when there is no such node.
const struct model *model_of_node(int index);
