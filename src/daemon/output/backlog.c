#include "daemon/output/backlog.h"

#include <string.h>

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

static void set_flow(struct backlog *backlog, enum flow flow)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->flow = flow;
    backlog->keyframe_asked = false;
    pthread_mutex_unlock(&backlog->lock);
}

void backlog_open(struct backlog *backlog)
{
    set_flow(backlog, FLOW_STARTING);
}

void backlog_shut(struct backlog *backlog)
{
    set_flow(backlog, FLOW_SHUT);
    for (struct queued_packet *entry; (entry = backlog_take(backlog));)
        free(entry);
}

enum flow backlog_flow(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    enum flow flow = backlog->flow;
    pthread_mutex_unlock(&backlog->lock);
    return flow;
}

// Adds an entry with room for `size` bytes, or returns NULL. The lock is held.
static struct queued_packet *append(struct backlog *backlog, bool is_video, size_t size)
{
    struct queued_packet *entry =
        queue_is_full(&backlog->queue) ? NULL : malloc(sizeof *entry + size);
    if (!entry)
        return NULL;
    *entry = (struct queued_packet){.is_video = is_video};
    queue_push(&backlog->queue, &entry->item, size);
    return entry;
}

bool backlog_put_video(struct backlog *backlog, const struct video_packet *packet)
{
    pthread_mutex_lock(&backlog->lock);
    if (backlog->flow == FLOW_OPEN || (backlog->flow != FLOW_SHUT && packet->keyframe)) {
        struct queued_packet *entry = append(backlog, true, packet->size);
        if (entry) {
            entry->video = *packet;
            entry->video.data = memcpy(entry->bytes, packet->data, packet->size);
        }
        backlog->flow = entry ? FLOW_OPEN : FLOW_SKIPPING;
    }
    bool dropped = backlog->flow == FLOW_SKIPPING;
    bool can_wait = backlog->batches && packet->time - backlog->last_time < BATCH_TIME &&
                    backlog->queue.bytes < BYTE_LIMIT / 8;
    bool wakes = backlog->flow == FLOW_OPEN && !can_wait;
    backlog->last_time = packet->time;
    pthread_mutex_unlock(&backlog->lock);
    if (wakes)
        pthread_cond_signal(&backlog->wake);
    return !dropped;
}

void backlog_put_sound(struct backlog *backlog, const struct sound_packet *packet)
{
    size_t size = sizeof(float) * SOUND_FRAMES * SOUND_CHANNELS;
    pthread_mutex_lock(&backlog->lock);
    struct queued_packet *entry =
        backlog->flow == FLOW_OPEN ? append(backlog, false, size + packet->opus_size) : NULL;
    if (entry) {
        entry->sound = *packet;
        entry->sound.samples = memcpy(entry->bytes, packet->samples, size);
        entry->sound.opus = memcpy(entry->bytes + size, packet->opus, packet->opus_size);
    }
    pthread_mutex_unlock(&backlog->lock);
}

bool backlog_wants_keyframe(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    bool wants = backlog->flow == FLOW_STARTING
                     ? !backlog->keyframe_asked
                     : backlog->flow == FLOW_SKIPPING && !backlog->queue.first;
    backlog->keyframe_asked = true;
    pthread_mutex_unlock(&backlog->lock);
    return wants;
}

void backlog_end(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->ended = true;
    pthread_mutex_unlock(&backlog->lock);
    pthread_cond_signal(&backlog->wake);
}

struct queued_packet *backlog_take(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    struct queued_packet *entry = queue_pop(&backlog->queue);
    pthread_mutex_unlock(&backlog->lock);
    return entry;
}

bool backlog_wait(struct backlog *backlog, int64_t until)
{
    struct timespec limit = clock_timespec(until);
    pthread_mutex_lock(&backlog->lock);
    if (!backlog->queue.first && !backlog->ended)
        pthread_cond_clockwait(&backlog->wake, &backlog->lock, CLOCK_MONOTONIC, &limit);
    bool goes_on = backlog->queue.first || !backlog->ended;
    pthread_mutex_unlock(&backlog->lock);
    return goes_on;
}
