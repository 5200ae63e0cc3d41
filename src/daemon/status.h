// What the daemon is doing, as `punktd status` tells it. Changes worth knowing are also logged.
#pragma once

#include <jansson.h>

#include "base/samples.h"
#include "engine/protocol.h"

enum state {
    STATE_WAITING,
    STATE_STREAMING,
    STATE_IDLE
};

enum {
    STAGE_COUNT = 5
};

// Starts zeroed.
struct status {
    enum state state;
    char detail[sizeof(((struct error *)NULL)->text)];
    struct choice_report choice;
    struct verdicts logged;
    struct frame_counts counts;
    uint64_t encoded;
    struct samples latency[STAGE_COUNT];
    pid_t engine_pid; // 0: none
    unsigned engine_restarts;
    int bitrate;
    const char *recording; // NULL: none
    const char *source;    // NULL while the desktop gives no target
    unsigned inhibited;    // enum inhibition
    bool reloading;
    char reload_error[sizeof(((struct error *)NULL)->text)]; // empty: the last one went well
};

// Tells systemd too, and returns whether that is news.
bool status_set_state(struct status *status, enum state state, const char *detail);

void status_set_choice(struct status *status, const struct choice_report *choice);
void status_count_packet(struct status *status, const struct frame_times *times);

// A new reference.
json_t *status_to_json(const struct status *status);

// A JSON string for text that may not be UTF-8, such as a path or a driver's message.
json_t *json_from_text(const char *text);
