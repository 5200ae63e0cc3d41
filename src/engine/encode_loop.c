#include "engine/encode_loop.h"

#include "engine/pacer.h"

// Streaming servers cut their segments at keyframes, and ask for one every two seconds.
#define STEADY_KEYFRAMES (2 * SECOND)
#define SEEKABLE_KEYFRAMES (3 * SECOND)

enum {
    NO_SLOT = -1
};

struct encode_loop {
    struct chain *chain;
    struct uplink *uplink;
    pthread_t thread;
    uint64_t number; // the encode thread's

    pthread_mutex_t lock; // for all below
    pthread_cond_t wake;
    struct pace pace;
    struct pacer pacer;
    int64_t last_keyframe;
    int newest, claimed, held;
    int64_t held_since;
    bool waiting;          // the newest has not been encoded
    struct region changed; // since the last encode
    struct frame_times times;
    bool keyframe, stopping;
};

// These, down to encode_newest, are called with the lock held.
static int64_t next_encode(const struct encode_loop *loop)
{
    if (loop->claimed == loop->newest || loop->pace.hold || (loop->pace.thrifty && !loop->keyframe))
        return NEVER;
    if (loop->waiting || loop->keyframe)
        return pacer_next_frame(&loop->pacer);
    int64_t repeat = pacer_next_repeat(&loop->pacer),
            sharpening = pacer_next_sharpening(&loop->pacer);
    return loop->pace.steady || repeat < sharpening ? repeat : sharpening;
}

static bool keyframe_is_due(const struct encode_loop *loop, int64_t now)
{
    int64_t age = now - loop->last_keyframe;
    return (loop->pace.steady && age >= STEADY_KEYFRAMES) ||
           (loop->pace.seekable && loop->waiting && age >= SEEKABLE_KEYFRAMES);
}

static enum frame_kind next_kind(const struct encode_loop *loop, int64_t now)
{
    if (loop->waiting || loop->keyframe)
        return FRAME_NEW;
    return pacer_next_sharpening(&loop->pacer) <= now ? FRAME_SHARPENING : FRAME_REPEAT;
}

static struct encode_job take_job(struct encode_loop *loop, struct region *changed, int64_t now)
{
    loop->keyframe |= keyframe_is_due(loop, now);
    if (loop->keyframe)
        loop->last_keyframe = now;
    enum frame_kind kind = next_kind(loop, now);
    bool sharpen = kind == FRAME_SHARPENING;
    bool leaps = loop->pacer.leaps;
    int64_t budget = pacer_take(&loop->pacer, now, kind);
    struct encode_job job = {loop->newest,           loop->number++, changed,
                             loop->keyframe,         sharpen,        loop->pacer.bitrate,
                             loop->pacer.steady_fps, budget,         leaps};
    *changed = loop->changed;
    loop->changed.count = 0;
    loop->waiting = loop->keyframe = false;
    loop->held = loop->newest;
    loop->held_since = now;
    return job;
}

// Lets go of the lock while it encodes.
static bool encode_newest(struct encode_loop *loop, struct error *error)
{
    bool fresh = loop->waiting;
    struct frame_times times = loop->times;
    times.taken = clock_now();
    struct region changed;
    struct encode_job job = take_job(loop, &changed, times.taken);
    pthread_mutex_unlock(&loop->lock);

    struct packet packet = {0};
    bool encoded = chain_encode(loop->chain, &job, &packet, error);
    times.encoded = clock_now();

    pthread_mutex_lock(&loop->lock);
    loop->held = NO_SLOT;
    pacer_spend(&loop->pacer, packet.size, packet.sharp);
    pthread_mutex_unlock(&loop->lock);
    struct video_format format = chain_format(loop->chain);
    if (encoded)
        uplink_send_packet(loop->uplink, &packet, &format,
                           fresh ? &times : &(struct frame_times){0});
    pthread_mutex_lock(&loop->lock);
    return encoded;
}

static void *run(void *data)
{
    struct encode_loop *loop = data;
    pthread_setname_np(pthread_self(), "encode");
    pthread_mutex_lock(&loop->lock);
    while (!loop->stopping || loop->waiting) {
        int64_t next = next_encode(loop);
        struct timespec until = clock_timespec(next);
        struct error error;
        if (!loop->stopping && next > clock_now())
            pthread_cond_timedwait(&loop->wake, &loop->lock, &until);
        else if (!encode_newest(loop, &error))
            uplink_quit(loop->uplink, REPORT_FAILED, loop->chain->encoder_type->name, &error);
    }
    pthread_mutex_unlock(&loop->lock);
    return NULL;
}

static void follow_pace(struct encode_loop *loop, const struct pace *pace)
{
    loop->pace = *pace;
    loop->pacer.steady = pace->steady;
    loop->pacer.ticking = pace->seekable;
    loop->pacer.thrifty = pace->thrifty;
}

static void free_loop(struct encode_loop *loop)
{
    pthread_cond_destroy(&loop->wake);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

struct encode_loop *encode_loop_create(struct chain *chain, struct uplink *uplink, double fps,
                                       const struct pace *pace, const struct region *whole,
                                       const struct frame_times *times, struct error *error)
{
    struct encode_loop *loop = NEW(struct encode_loop);
    *loop = (struct encode_loop){chain,
                                 uplink,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .claimed = NO_SLOT,
                                 .waiting = true,
                                 .changed = *whole,
                                 .times = *times,
                                 .keyframe = true};
    pacer_init(&loop->pacer, fps, pace->bitrate);
    follow_pace(loop, pace);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&loop->wake, &monotonic);

    pthread_mutex_lock(&loop->lock);
    bool encoded = encode_newest(loop, error);
    pthread_mutex_unlock(&loop->lock);
    if (encoded && (pthread_create(&loop->thread, NULL, run, loop) == 0 ||
                    fail(error, "cannot start the encode thread")))
        return loop;
    free_loop(loop);
    return NULL;
}

// Ends a change to what the lock guards.
static void unlock_and_wake(struct encode_loop *loop)
{
    pthread_mutex_unlock(&loop->lock);
    pthread_cond_signal(&loop->wake);
}

void encode_loop_destroy(struct encode_loop *loop)
{
    if (!loop)
        return;
    pthread_mutex_lock(&loop->lock);
    loop->stopping = true;
    unlock_and_wake(loop);
    pthread_join(loop->thread, NULL);
    free_loop(loop);
}

int encode_loop_claim(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    // The newest slot has least to catch up on. But while it waits for an encoder that is free, it
    // is left alone, or a fast source could keep it from ever being taken.
    int other = (loop->newest + 1) % SLOT_COUNT;
    bool in_demand = loop->held == loop->newest || loop->waiting || loop->keyframe;
    int slot = loop->claimed = in_demand && loop->held != other ? other : loop->newest;
    pthread_mutex_unlock(&loop->lock);
    return slot;
}

void encode_loop_publish(struct encode_loop *loop, const struct region *changed,
                         const struct frame_times *times)
{
    pthread_mutex_lock(&loop->lock);
    loop->uplink->dropped += loop->waiting && !loop->pace.unwanted;
    loop->newest = loop->claimed;
    loop->claimed = NO_SLOT;
    loop->waiting = true;
    loop->times = *times;
    pacer_note_arrival(&loop->pacer, times->painted);
    region_merge(&loop->changed, changed);
    unlock_and_wake(loop);
}

void encode_loop_request_keyframe(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->keyframe = true;
    unlock_and_wake(loop);
}

void encode_loop_set_pace(struct encode_loop *loop, const struct pace *pace)
{
    pthread_mutex_lock(&loop->lock);
    follow_pace(loop, pace);
    pacer_set_bitrate(&loop->pacer, pace->bitrate);
    pacer_set_hold(&loop->pacer, pace->hold, clock_now());
    unlock_and_wake(loop);
}

int64_t encode_loop_busy_for(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    int64_t busy = loop->held == NO_SLOT ? 0 : clock_now() - loop->held_since;
    pthread_mutex_unlock(&loop->lock);
    return busy;
}
