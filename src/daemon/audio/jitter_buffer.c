#include "daemon/audio/jitter_buffer.h"

#include <string.h>

// Longer than any cycle of the graph: nobody has been recording.
#define READER_PAUSE (250 * MILLISECOND)

enum {
    PER_MS = SOUND_RATE / 1000,
    // Playing starts with this much beyond what is asked for.
    RESERVE_LEAST = 30 * PER_MS,
    RESERVE_STEP = 10 * PER_MS,
    RESERVE_MOST = 120 * PER_MS,
    // What has lain unused for this long is delay and nothing else: a burst, or the clocks' drift.
    REVIEW = 1000 * PER_MS,
};

void jitter_buffer_write(struct jitter_buffer *buffer, const float *samples, int count)
{
    uint32_t written = buffer->written;
    count = min_int(count, JITTER_CAPACITY - (int)(written - buffer->read));
    for (int i = 0; i < count; i++)
        buffer->samples[(written + i) % JITTER_CAPACITY] = samples[i];
    buffer->written = written + count;
}

static void start_review(struct jitter_buffer *buffer)
{
    buffer->lowest = JITTER_CAPACITY;
    buffer->since_review = 0;
}

// How much of the oldest to leave out, when a read of `count` would leave `spare` behind.
static int excess(struct jitter_buffer *buffer, int spare, int count)
{
    int reserve = RESERVE_LEAST + buffer->extra_reserve;
    buffer->lowest = min_int(buffer->lowest, spare);
    buffer->since_review += count;
    if (spare <= JITTER_DELAY_MAX && buffer->since_review < REVIEW)
        return 0;
    int unused = spare > JITTER_DELAY_MAX ? spare : buffer->lowest;
    buffer->extra_reserve = max_int(buffer->extra_reserve - PER_MS, 0);
    start_review(buffer);
    return unused > reserve + RESERVE_STEP ? unused - reserve : 0;
}

void jitter_buffer_read(struct jitter_buffer *buffer, float *samples, int count, int64_t now)
{
    uint32_t written = buffer->written, read = buffer->read;
    // When it is full, it has lost the newest, and holds nothing recent.
    if (now - buffer->last_read > READER_PAUSE || written - read == JITTER_CAPACITY) {
        read = written;
        buffer->is_playing = false;
    }
    buffer->last_read = now;
    int spare = (int)(written - read) - count;
    if (buffer->is_playing && spare < 0) {
        buffer->is_playing = false;
        buffer->extra_reserve =
            min_int(buffer->extra_reserve + RESERVE_STEP, RESERVE_MOST - RESERVE_LEAST);
    } else if (!buffer->is_playing && spare >= RESERVE_LEAST + buffer->extra_reserve) {
        buffer->is_playing = true;
        start_review(buffer);
    }
    if (buffer->is_playing) {
        read += excess(buffer, spare, count);
        for (int i = 0; i < count; i++)
            samples[i] = buffer->samples[read++ % JITTER_CAPACITY];
    } else {
        memset(samples, 0, count * sizeof *samples);
    }
    buffer->read = read;
}
