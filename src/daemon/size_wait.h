// Holds packets back while a virtual monitor returns to its configured size for an output, which
// would otherwise begin with a moment at a viewer's size: for a recording, in a file of its own.
#pragma once

#include "base/timer.h"
#include "config/config.h"
#include "consumer/packets.h"

struct size_wait {
    void (*want_keyframe)(void *data);
    void *data;

    struct size size;
    int64_t until; // 0: it is not waiting
    struct timer timer;
};

// After its first two members have been set.
void size_wait_init(struct size_wait *wait, sd_event *loop);
void size_wait_finish(struct size_wait *wait);

// A desktop may overrule the size, so the wait has an end.
void size_wait_start(struct size_wait *wait, struct size size);

// The first that passes after a start is a keyframe.
bool size_wait_passes(struct size_wait *wait, const struct video_packet *packet);
