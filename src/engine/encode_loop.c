#include "engine/encode_loop.h"

#include <math.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/watchdog.h"
#include "engine/examine.h"
#include "engine/pacer.h"
#include "engine/report.h"

#define START_TIMEOUT (60 * SECOND)
#define ENCODE_TIMEOUT (3 * SECOND)
#define KEYFRAME_LEEWAY (200 * MILLISECOND)
#define NOTHING_LOST UINT64_MAX

enum {
    NO_SLOT = -1,
    PIXELS_PER_SECOND = 8 * 1000 * 1000, // each of these many adds a second to ENCODE_TIMEOUT
    BACKGROUND_NICENESS = 5
};

struct encode_loop {
    struct encode_loop_options options;
    struct command stream;
    struct choice_report choice;
    struct error failure;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; // for all below
    pthread_cond_t wake;
    enum loop_state state;
    struct stream_pace pace;
    struct pacer pacer;
    uint64_t number, keyframe_number; // the next frame's, and the last keyframe's
    int64_t keyframe_time;
    int newest, claimed, held;
    bool waiting;          // the newest has not been encoded
    struct region changed; // since the last encode
    struct frame_times times;
    uint32_t dropped;
    bool keyframe;
    uint64_t lost_from;
    uint64_t repair_number, repaired_from; // the last frame after a loss, and where that began
};

// These, down to encode_newest, are called with the lock held.
static bool has_work(const struct encode_loop *loop)
{
    return loop->waiting || loop->keyframe || loop->lost_from != NOTHING_LOST;
}

static int64_t next_encode(const struct encode_loop *loop)
{
    if (loop->claimed == loop->newest || loop->pace.mode == PACE_HOLD ||
        (loop->pace.mode == PACE_PREVIEW && !loop->keyframe))
        return NEVER;
    if (has_work(loop))
        return pacer_next_frame(&loop->pacer);
    int64_t repeat = pacer_next_repeat(&loop->pacer),
            sharpening = pacer_next_sharpening(&loop->pacer);
    return loop->pacer.steady || repeat < sharpening ? repeat : sharpening;
}

// A still picture gets none, unless it is repeated at the full rate. Then the frames are counted,
// since servers cut their segments by the frames' own times, and the clock is for lost turns alone.
static bool keyframe_is_due(const struct encode_loop *loop, int64_t now)
{
    int64_t interval = loop->pace.keyframe_interval, passed = now - loop->keyframe_time;
    if (!interval || !loop->pacer.steady)
        return interval && loop->waiting && passed >= interval;
    uint64_t frames = llround((double)interval / SECOND * loop->pacer.fps);
    return loop->number - loop->keyframe_number >= frames || passed >= interval + KEYFRAME_LEEWAY;
}

static enum frame_kind next_kind(const struct encode_loop *loop, int64_t now)
{
    if (has_work(loop))
        return FRAME_NEW;
    return pacer_next_sharpening(&loop->pacer) <= now ? FRAME_SHARPENING : FRAME_REPEAT;
}

static struct encode_job take_job(struct encode_loop *loop, struct region *changed, int64_t now)
{
    loop->keyframe |= keyframe_is_due(loop, now);
    enum frame_kind kind = next_kind(loop, now);
    struct encode_job job = {
        .slot = loop->newest,
        .number = loop->number - loop->stream.first,
        .changed = changed,
        .keyframe = loop->keyframe,
        .sharpen = kind == FRAME_SHARPENING,
        .after_pause = loop->pacer.after_pause,
    };
    job.budget = pacer_take(&loop->pacer, now, kind);
    job.bitrate = loop->pacer.bitrate;
    job.fps = loop->pacer.steady_fps;
    *changed = loop->changed;
    loop->changed.count = 0;
    loop->waiting = loop->keyframe = false;
    loop->lost_from = NOTHING_LOST;
    loop->held = loop->newest;
    return job;
}

// The next frame is predicted from an older picture than the last, or else from none.
static void forget_frames(struct encode_loop *loop, uint64_t first, struct encode_job *job,
                          struct region *changed)
{
    const struct chain *chain = loop->options.chain;
    struct slot_format picture = chain_format(chain).picture;
    region_add(changed, rect_align((struct rect){0, 0, picture.width, picture.height}, TILE));
    job->keyframe = first <= loop->keyframe_number ||
                    !chain_invalidate(loop->options.chain, first - loop->stream.first);
}

static void send_packet(const struct encode_loop *loop, const struct packet *packet,
                        struct packet_report *report)
{
    struct video_format format = chain_format(loop->options.chain);
    report->keyframe = packet->keyframe;
    report->codec = format.codec;
    report->width = format.picture.width;
    report->height = format.picture.height;
    report->depth = format.picture.depth;
    report->full_chroma = format.picture.full_chroma;
    report->matrix = format.picture.matrix;
    report->full_range = format.picture.full_range;
    if (report->number == loop->stream.first)
        report_send(REPORT_CHOICE, loop->stream.stream, &loop->choice, sizeof loop->choice);
    report_packet(loop->stream.stream, report, packet->data, packet->size);
}

// What time the next frame would stand for, if no turn had been missed.
static int64_t time_of_newest(const struct encode_loop *loop, int64_t now)
{
    return loop->waiting && loop->times.drawn > now - SECOND ? loop->times.drawn : now;
}

// Returns the times of a frame that has no new picture.
static struct frame_times place_repeat(struct encode_loop *loop, int64_t now)
{
    int64_t missed = pacer_missed_turn(&loop->pacer, time_of_newest(loop, now));
    pacer_place(&loop->pacer, missed ? missed : now);
    return (struct frame_times){.drawn = loop->pacer.shown};
}

// An encoder that can repeat needs no slot for it, so it also fills the turns before a new picture.
static bool repeat_last(struct encode_loop *loop)
{
    const struct chain *chain = loop->options.chain;
    int64_t now = clock_now();
    bool is_wanted = pacer_missed_turn(&loop->pacer, time_of_newest(loop, now)) ||
                     (next_kind(loop, now) == FRAME_REPEAT && !keyframe_is_due(loop, now));
    struct packet packet;
    if (!is_wanted || !chain->encoder_type->repeat ||
        !chain->encoder_type->repeat(chain->encoder, loop->number - loop->stream.first, &packet))
        return false;
    struct packet_report report = {
        .times = place_repeat(loop, now), .finished = now, .number = loop->number++};
    pacer_take(&loop->pacer, now, FRAME_REPEAT);
    pacer_spend(&loop->pacer, packet.size, false);
    pthread_mutex_unlock(&loop->lock);
    send_packet(loop, &packet, &report);
    pthread_mutex_lock(&loop->lock);
    return true;
}

static int64_t frame_timeout(const struct encode_loop *loop)
{
    if (loop->number == loop->stream.first)
        return START_TIMEOUT;
    return ENCODE_TIMEOUT + SECOND * loop->choice.width * loop->choice.height / PIXELS_PER_SECOND;
}

// Lets go of the lock while it encodes.
static bool encode_newest(struct encode_loop *loop)
{
    int64_t taken = clock_now();
    if (loop->waiting)
        pacer_place(&loop->pacer, time_of_newest(loop, taken));
    struct packet_report report = {.times = loop->waiting ? loop->times : place_repeat(loop, taken),
                                   .number = loop->number,
                                   .dropped = loop->dropped,
                                   .after_loss = loop->lost_from != NOTHING_LOST};
    uint64_t lost_from = loop->lost_from;
    if (report.after_loss) {
        loop->repair_number = loop->number;
        loop->repaired_from = lost_from;
    }
    struct region changed;
    struct encode_job job = take_job(loop, &changed, taken);
    loop->dropped = 0;
    watchdog_begin_frame(loop->options.chain->encoder_type->name, frame_timeout(loop));
    pthread_mutex_unlock(&loop->lock);

    struct packet packet = {0};
    if (lost_from != NOTHING_LOST && !job.keyframe)
        forget_frames(loop, lost_from, &job, &changed);
    bool encoded = chain_encode(loop->options.chain, &job, &packet, &loop->failure);
    watchdog_end();
    report.finished = clock_now();
    if (report.times.arrived) {
        report.times.taken = taken;
        report.times.encoded = report.finished;
    }

    pthread_mutex_lock(&loop->lock);
    loop->held = NO_SLOT;
    if (!encoded)
        return false;
    if (packet.keyframe) {
        loop->keyframe_number = loop->number;
        loop->keyframe_time = taken;
    }
    loop->number++;
    pacer_spend(&loop->pacer, packet.size, packet.sharp);
    pthread_mutex_unlock(&loop->lock);
    send_packet(loop, &packet, &report);
    pthread_mutex_lock(&loop->lock);
    return true;
}

static void enter_state(struct encode_loop *loop, enum loop_state state)
{
    loop->state = state > loop->state ? state : loop->state;
    pthread_cond_broadcast(&loop->wake);
    loop->options.wake(loop->options.data);
}

// The first picture is encoded whatever the pace, since it is the encoder's proof.
static bool start_encoder(struct encode_loop *loop)
{
    const struct stream_params *params = &loop->stream.params;
    struct encoder_options options = {.bitrate = loop->stream.pace.bitrate,
                                      .fps = fraction_value(params->fps),
                                      .slices = params->slices,
                                      .references = params->references};
    if (loop->stream.background) // for this thread, and those that the encoder starts
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + BACKGROUND_NICENESS);
    bool started = examine_borrower(loop->options.chain, &loop->failure) &&
                   chain_start_encoder(loop->options.chain, options, &loop->failure);
    pthread_mutex_lock(&loop->lock);
    while (loop->claimed == loop->newest)
        pthread_cond_wait(&loop->wake, &loop->lock);
    return started && encode_newest(loop);
}

static void encode_until_stopped(struct encode_loop *loop)
{
    enter_state(loop, LOOP_RUNNING);
    while (loop->state == LOOP_RUNNING || loop->waiting) {
        int64_t next = next_encode(loop);
        struct timespec until = clock_timespec(next);
        if (loop->state == LOOP_RUNNING && next > clock_now())
            pthread_cond_timedwait(&loop->wake, &loop->lock, &until);
        else if (!repeat_last(loop) && !encode_newest(loop))
            report_and_exit(REPORT_FAILED, loop->options.chain->encoder_type->name, &loop->failure);
    }
}

static void *run(void *data)
{
    struct encode_loop *loop = data;
    pthread_setname_np(pthread_self(), "encode");
    const char *encoder = loop->options.chain->encoder_type->name;
    crash_page_enter(encoder);
    watchdog_begin_setup(encoder, START_TIMEOUT);
    if (start_encoder(loop))
        encode_until_stopped(loop);
    pthread_mutex_unlock(&loop->lock);
    watchdog_begin_setup(encoder, START_TIMEOUT);
    chain_stop_encoder(loop->options.chain);
    watchdog_leave();

    pthread_mutex_lock(&loop->lock);
    enter_state(loop, LOOP_ENDED);
    pthread_mutex_unlock(&loop->lock);
    return NULL;
}

static void follow_pace(struct encode_loop *loop, const struct stream_pace *pace)
{
    loop->pace = *pace;
    loop->pacer.steady = pace->min_fps >= loop->pacer.fps;
    loop->pacer.min_fps = pace->min_fps;
    loop->pacer.preview = pace->mode == PACE_PREVIEW;
}

struct encode_loop *encode_loop_create(const struct encode_loop_options *options)
{
    const struct command *stream = options->stream;
    struct encode_loop *loop = NEW(struct encode_loop);
    *loop = (struct encode_loop){
        .options = *options,
        .stream = *stream,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .number = stream->first,
        .claimed = NO_SLOT,
        .held = NO_SLOT,
        .lost_from = NOTHING_LOST,
    };
    pacer_init(&loop->pacer, fraction_value(stream->params.fps), stream->pace.bitrate);
    follow_pace(loop, &stream->pace);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&loop->wake, &monotonic);
    return loop;
}

void encode_loop_start(struct encode_loop *loop, const struct choice_report *choice)
{
    loop->choice = *choice;
    loop->keyframe = true;
    loop->has_thread = pthread_create(&loop->thread, NULL, run, loop) == 0;
    if (!loop->has_thread)
        report_and_exit(REPORT_FAILED, "", &(struct error){.text = "cannot start a thread"});
}

void encode_loop_wait_for_start(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    while (loop->state == LOOP_STARTING)
        pthread_cond_wait(&loop->wake, &loop->lock);
    pthread_mutex_unlock(&loop->lock);
}

// Ends a change to what the lock guards.
static void unlock_and_wake(struct encode_loop *loop)
{
    pthread_mutex_unlock(&loop->lock);
    pthread_cond_broadcast(&loop->wake);
}

void encode_loop_stop(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->waiting = false;
    enter_state(loop, LOOP_STOPPING);
    pthread_mutex_unlock(&loop->lock);
}

uint64_t encode_loop_destroy(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    enter_state(loop, LOOP_STOPPING);
    pthread_mutex_unlock(&loop->lock);
    if (loop->has_thread)
        pthread_join(loop->thread, NULL);
    uint64_t number = loop->number;
    pthread_cond_destroy(&loop->wake);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
    return number;
}

enum loop_state encode_loop_state(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    enum loop_state state = loop->state;
    pthread_mutex_unlock(&loop->lock);
    return state;
}

const struct error *encode_loop_failure(const struct encode_loop *loop)
{
    return &loop->failure;
}

int encode_loop_claim(struct encode_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    // The newest slot has least to catch up on. But while it waits for an encoder that is free, it
    // is left alone, or a fast source could keep it from ever being taken.
    int other = (loop->newest + 1) % SLOT_COUNT;
    bool in_demand = loop->held == loop->newest || has_work(loop);
    int slot = loop->claimed = in_demand && loop->held != other ? other : loop->newest;
    pthread_mutex_unlock(&loop->lock);
    return slot;
}

void encode_loop_publish(struct encode_loop *loop, const struct region *changed,
                         const struct frame_times *times)
{
    pthread_mutex_lock(&loop->lock);
    loop->dropped += loop->waiting;
    engine_counts.dropped += loop->waiting;
    loop->newest = loop->claimed;
    loop->claimed = NO_SLOT;
    loop->waiting = loop->state < LOOP_STOPPING;
    loop->times = *times;
    pacer_note_arrival(&loop->pacer, clock_now());
    region_merge(&loop->changed, changed);
    unlock_and_wake(loop);
}

// A client tells of a loss again and again, until a frame that makes up for it has arrived.
static bool is_repaired(const struct encode_loop *loop, const struct command *loss)
{
    return loss->last < loop->keyframe_number ||
           (loss->last < loop->repair_number && loss->first >= loop->repaired_from);
}

void encode_loop_obey(struct encode_loop *loop, const struct command *command)
{
    pthread_mutex_lock(&loop->lock);
    if (command->type == COMMAND_PACE) {
        follow_pace(loop, &command->pace);
        pacer_set_bitrate(&loop->pacer, command->pace.bitrate);
        pacer_set_hold(&loop->pacer, command->pace.mode == PACE_HOLD, clock_now());
    } else if (command->type == COMMAND_KEYFRAME) {
        loop->keyframe = true;
    } else if (!is_repaired(loop, command) && command->first < loop->number &&
               loop->number > loop->stream.first && command->first < loop->lost_from) {
        loop->lost_from = command->first;
    }
    unlock_and_wake(loop);
}
