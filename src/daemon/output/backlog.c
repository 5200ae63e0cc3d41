#include "daemon/output/backlog.h"

#include "base/clock.h"
#include "base/util.h"

#define BATCH_TIME (100 * MILLISECOND)

enum {
    BYTE_LIMIT = 32 << 20
};

void backlog_init(struct backlog *backlog, size_t max_packets, bool batches)
{
    *backlog = (struct backlog){.batches = batches,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .wake = PTHREAD_COND_INITIALIZER,
                                .queue = {.max_count = max_packets, .max_bytes = BYTE_LIMIT}};
}

void backlog_finish(struct backlog *backlog)
{
    backlog_shut(backlog);
    pthread_cond_destroy(&backlog->wake);
    pthread_mutex_destroy(&backlog->lock);
}

static void set_intake(struct backlog *backlog, enum intake intake)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->intake = intake;
    backlog->keyframe_asked = false;
    pthread_mutex_unlock(&backlog->lock);
}

void backlog_open(struct backlog *backlog)
{
    set_intake(backlog, INTAKE_STARTING);
}

void backlog_shut(struct backlog *backlog)
{
    set_intake(backlog, INTAKE_SHUT);
    pthread_mutex_lock(&backlog->lock);
    for (struct stored_packet *entry; (entry = queue_pop(&backlog->queue));)
        stored_packet_release(entry);
    pthread_mutex_unlock(&backlog->lock);
}

enum intake backlog_intake(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    enum intake intake = backlog->intake;
    pthread_mutex_unlock(&backlog->lock);
    return intake;
}

static void append(struct backlog *backlog, struct stored_packet *packet)
{
    queue_push(&backlog->queue, &packet->item, packet->size);
}

bool backlog_put_video(struct backlog *backlog, const struct video_packet *packet)
{
    pthread_mutex_lock(&backlog->lock);
    if (backlog->intake == INTAKE_OPEN || (backlog->intake != INTAKE_SHUT && packet->keyframe)) {
        backlog->intake = queue_is_full(&backlog->queue) ? INTAKE_SKIPPING : INTAKE_OPEN;
        if (backlog->intake == INTAKE_OPEN)
            append(backlog, store_video(packet));
    }
    bool dropped = backlog->intake == INTAKE_SKIPPING;
    bool can_wait = backlog->batches && packet->time - backlog->last_time < BATCH_TIME &&
                    backlog->queue.bytes < BYTE_LIMIT / 8;
    bool wakes = backlog->intake == INTAKE_OPEN && !can_wait;
    backlog->last_time = packet->time;
    pthread_mutex_unlock(&backlog->lock);
    if (wakes)
        pthread_cond_signal(&backlog->wake);
    return !dropped;
}

void backlog_put_sound(struct backlog *backlog, const struct sound_packet *packet)
{
    pthread_mutex_lock(&backlog->lock);
    if (backlog->intake == INTAKE_OPEN && !queue_is_full(&backlog->queue))
        append(backlog, store_sound(packet, true));
    pthread_mutex_unlock(&backlog->lock);
}

bool backlog_wants_keyframe(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    bool wants = backlog->intake == INTAKE_STARTING
                     ? !backlog->keyframe_asked
                     : backlog->intake == INTAKE_SKIPPING && !backlog->queue.first;
    backlog->keyframe_asked = true;
    pthread_mutex_unlock(&backlog->lock);
    return wants;
}

void backlog_hold(struct backlog *backlog, bool is_held)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->is_held = is_held;
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_signal(&backlog->wake);
}

void backlog_end(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->ended = true;
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_signal(&backlog->wake);
}

struct stored_packet *backlog_take(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    struct stored_packet *entry = backlog->is_held ? NULL : queue_pop(&backlog->queue);
    pthread_mutex_unlock(&backlog->lock);
    return entry;
}

bool backlog_wait(struct backlog *backlog, int64_t until)
{
    struct timespec limit = clock_timespec(until);
    pthread_mutex_lock(&backlog->lock);
    if ((!backlog->queue.first || backlog->is_held) && !backlog->ended)
        pthread_cond_clockwait(&backlog->wake, &backlog->lock, CLOCK_MONOTONIC, &limit);
    bool goes_on = backlog->queue.first || !backlog->ended;
    pthread_mutex_unlock(&backlog->lock);
    return goes_on;
}
