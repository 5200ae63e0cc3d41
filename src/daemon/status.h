// What the daemon is doing, as `punktd status` tells it. Changes worth knowing are also logged.
#pragma once

#include "base/json.h"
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

// Starts with its first two members set, and all else zero.
struct status {
    void (*changed)(void *data); // the state, its detail or the choice
    void *data;

    enum state state;
    char detail[sizeof(((struct error *)NULL)->text)];
    struct choice_report choice;
    struct verdicts logged;
    struct frame_counts counts;
    uint64_t encoded;
    struct samples latency[STAGE_COUNT];
    pid_t engine_pid; // 0: none
    unsigned engine_restarts;
    int bitrate;        // the ceiling
    int bitrate_now;    // less while all consumers are viewers on slow links
    const char *source; // NULL while the desktop gives no target
    unsigned inhibited; // enum inhibition
    bool reloading;
    char reload_error[sizeof(((struct error *)NULL)->text)]; // empty: the last one went well
};

// Tells systemd too, and returns whether that is news.
bool status_set_state(struct status *status, enum state state, const char *detail);

void status_set_choice(struct status *status, const struct choice_report *choice);
void status_count_packet(struct status *status, const struct frame_times *times);

// A new reference.
json_t *status_to_json(const struct status *status);
