// The bounded queue from the daemon to one output's thread. Putting never waits: when it is full,
// packets are left out up to the next keyframe.
#pragma once

#include <pthread.h>

#include "daemon/output/stored_packet.h"

enum intake {
    INTAKE_SHUT,     // it takes nothing
    INTAKE_STARTING, // it waits for its first keyframe
    INTAKE_OPEN,
    INTAKE_SKIPPING
};

struct backlog {
    bool batches; // the thread is not woken for a frame that closely follows another

    pthread_mutex_t lock; // for all below
    pthread_cond_t wake;
    struct queue queue;
    int64_t last_time; // of a frame
    enum intake intake;
    bool keyframe_asked, ended;
    bool is_held; // the thread gets nothing yet
};

// It starts shut.
void backlog_init(struct backlog *backlog, size_t max_packets, bool batches);
void backlog_finish(struct backlog *backlog);

void backlog_open(struct backlog *backlog);
// Throws away what it holds.
void backlog_shut(struct backlog *backlog);
enum intake backlog_intake(struct backlog *backlog);

// The daemon's side. `put_video` returns false for a frame that was dropped for want of room.
bool backlog_put_video(struct backlog *backlog, const struct video_packet *packet);
void backlog_put_sound(struct backlog *backlog, const struct sound_packet *packet);
// True once after it was opened, and whenever it skips and has emptied.
bool backlog_wants_keyframe(struct backlog *backlog);
// While it is held, packets gather.
void backlog_hold(struct backlog *backlog, bool is_held);
// Nothing more will come.
void backlog_end(struct backlog *backlog);

// The thread's side. `take` returns a packet to release, or NULL when it is empty.
struct stored_packet *backlog_take(struct backlog *backlog);
// Waits until that time at most, for a frame or the end. Returns false once it has ended and is
// empty.
bool backlog_wait(struct backlog *backlog, int64_t until);
