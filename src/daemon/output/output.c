#include "daemon/output/output.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/url.h"
#include "daemon/output/backlog.h"

#define IDLE_INTERVAL (100 * MILLISECOND)
#define FIRST_RETRY (500 * MILLISECOND)
#define LAST_RETRY (8 * SECOND)
#define DISK_RETRY SECOND

// How long a stopped output may go without progress.
#define DISK_PATIENCE (30 * SECOND)
#define PIPE_PATIENCE (2 * SECOND)
#define PUSH_PATIENCE (DRAIN_TIME + SECOND) // for a call that was interrupted to return

// How many packets may wait. To a live reader old ones are of no use; a file wants them all.
enum {
    LIVE_PACKETS = 512,
    BATCHED_PACKETS = 16384
};

struct output {
    struct sink *sink;
    struct backlog backlog;
    struct excerpt *excerpt; // NULL: its packets come through the backlog
    pthread_t thread;
    bool has_thread, skipping, lacks_stream, is_excused; // the daemon's, with `dropped`
    uint64_t dropped;
    _Atomic uint64_t written, failures;

    pthread_mutex_t lock; // for all below
    char name[PATH_MAX];
    struct error trouble;    // empty: none
    enum output_state state; // OUTPUT_WRITING: the sink is open, and the backlog knows the rest
};

// What the daemon may read of the sink.
static void publish(struct output *output, enum output_state state, const struct error *trouble)
{
    pthread_mutex_lock(&output->lock);
    TEXT_COPY(output->name, output->sink->name);
    output->trouble = trouble ? *trouble : output->sink->past_trouble;
    output->state = state;
    pthread_mutex_unlock(&output->lock);
}

static bool deliver(struct output *output, const struct stored_packet *entry, struct error *error)
{
    struct sink *sink = output->sink;
    if (!entry->is_video)
        return entry->sound.channels != sink->settings.channels ||
               sink->type->sound(sink, &entry->sound, error);
    if (!sink->type->video(sink, &entry->video, error))
        return false;
    if (entry->video.keyframe)
        publish(output, OUTPUT_WRITING, NULL);
    output->written++;
    return true;
}

static bool deliver_all(struct output *output, struct error *error)
{
    bool delivered = true;
    for (struct stored_packet *entry; delivered && (entry = backlog_take(&output->backlog));) {
        delivered = deliver(output, entry, error);
        stored_packet_release(entry);
    }
    return delivered;
}

static bool write_excerpt(struct output *output, struct error *error)
{
    for (size_t i = 0; i < output->excerpt->count; i++) {
        const struct stored_packet *packet = output->excerpt->packets[i];
        if ((packet->is_video || output->sink->settings.sound) && !deliver(output, packet, error))
            return false;
    }
    return output->sink->type->finish(output->sink, output->excerpt->end, error);
}

// Returns true after the stop, and false after a failure.
static bool serve(struct output *output, struct error *error)
{
    struct sink *sink = output->sink;
    for (int64_t next_idle = 0; backlog_wait(&output->backlog, next_idle);) {
        int64_t now = clock_now();
        if (!deliver_all(output, error))
            return false;
        if (now >= next_idle && !sink->stopped_at) {
            if (!sink->type->idle(sink, now, error))
                return false;
            next_idle = now + IDLE_INTERVAL;
        }
    }
    return sink->type->finish(sink, sink->stopped_at, error);
}

static bool open_and_serve(struct output *output, struct error *error)
{
    struct sink *sink = output->sink;
    sink->fault = sink->type->is_push ? FAULT_PASSING : FAULT_FINAL;
    bool opened = sink->type->open(sink, error);
    if (opened && !sink->type->is_push)
        log_info("%s to %s", output->excerpt ? "saving" : "recording", sink_title(sink->name));
    if (opened && backlog_intake(&output->backlog) == INTAKE_SHUT)
        backlog_open(&output->backlog);
    if (opened) // a trouble is over only once a keyframe has gone out
        publish(output, OUTPUT_WRITING, &output->trouble);
    bool stopped = opened && (output->excerpt ? write_excerpt : serve)(output, error);
    backlog_shut(&output->backlog);
    sink->type->close(sink);
    return stopped;
}

// Logs each cause once. Returns whether to try again.
static bool report_fault(struct output *output, const struct error *error)
{
    struct sink *sink = output->sink;
    bool is_news = strcmp(error->text, output->trouble.text) != 0;
    enum output_state before = output->state;
    if (sink->type->is_push) {
        if (sink->stopped_at)
            return false;
        if (is_news)
            log_warning("%s; trying again", error->text);
        output->failures += before == OUTPUT_WRITING || !output->failures;
        publish(output, OUTPUT_CONNECTING, error);
    } else if (sink->fault == FAULT_NO_READER || sink->fault == FAULT_READER_LEFT) {
        if (is_news)
            log_info("%s", error->text);
        publish(output, sink->fault == FAULT_NO_READER ? OUTPUT_CONNECTING : OUTPUT_CLOSED, error);
    } else {
        bool passes = sink->fault == FAULT_PASSING && !sink->stopped_at;
        if (is_news)
            log_error("%s%s", error->text, passes ? "; trying again" : "");
        output->failures += before != OUTPUT_INTERRUPTED;
        publish(output, passes ? OUTPUT_INTERRUPTED : OUTPUT_FAILED, error);
    }
    return output->state == OUTPUT_CONNECTING || output->state == OUTPUT_INTERRUPTED;
}

// Returns false if the output is stopped meanwhile.
static bool rest(struct output *output, int64_t until)
{
    while (backlog_wait(&output->backlog, until)) {
        if (clock_now() >= until)
            return true;
    }
    return false;
}

static void *run(void *data)
{
    struct output *output = data;
    struct sink *sink = output->sink;
    pthread_setname_np(pthread_self(), "output");
    for (int64_t pause = FIRST_RETRY;; pause = earlier(2 * pause, LAST_RETRY)) {
        int64_t start = clock_now();
        uint64_t written = output->written;
        struct error error;
        if (open_and_serve(output, &error) || !report_fault(output, &error))
            return NULL;
        // A server that takes each call and then hangs up gets the longer pauses too.
        if (output->written > written && clock_now() - start > LAST_RETRY)
            pause = FIRST_RETRY;
        // A file that has grown too large for its disk is followed by the next at once.
        int64_t again = start + (sink->is_pipe ? IDLE_INTERVAL : DISK_RETRY);
        if (!rest(output, sink->type->is_push ? clock_now() + pause : again))
            return NULL;
    }
}

static const struct sink_type *sink_type_for(const struct sink_settings *settings)
{
    if (!settings->container)
        return &screenshot_sink;
#if HAVE_FFMPEG
    if (settings->container->muxer)
        return is_url(settings->destination) ? &push_sink : &file_sink;
#endif
    return &raw_sink;
}

struct output *output_create(const struct sink_settings *settings, struct excerpt *excerpt)
{
    const struct sink_type *type = sink_type_for(settings);
    struct output *output = NEW(struct output);
    struct sink *sink = output->sink = allocate(type->size);
    sink->type = type;
    sink->settings = *settings;
    output_set_rates(output, settings->bitrate, settings->fps);
    sink->stopped_at = excerpt ? clock_now() : 0;
    output->excerpt = excerpt;
    type->create(sink);
    pthread_mutex_init(&output->lock, NULL);
    backlog_init(&output->backlog, type->batches ? BATCHED_PACKETS : LIVE_PACKETS, type->batches);
    backlog_hold(&output->backlog, !settings->channels);
    if (!type->is_push) // a recording keeps what comes while its file is being opened
        backlog_open(&output->backlog);
    publish(output, type->is_push ? OUTPUT_CONNECTING : OUTPUT_STARTING, NULL);
    output->has_thread = pthread_create(&output->thread, NULL, run, output) == 0;
    if (!output->has_thread) {
        struct error error = {"cannot start the output's thread"};
        log_error("%s", error.text);
        output->failures++;
        backlog_shut(&output->backlog);
        publish(output, OUTPUT_FAILED, &error);
    }
    return output;
}

void output_set_channels(struct output *output, int channels)
{
    if (output->sink->settings.channels || !channels)
        return;
    output->sink->settings.channels = channels;
    backlog_hold(&output->backlog, false);
}

void output_stop(struct output *output)
{
    output_set_channels(output, SOUND_CHANNELS);
    output->sink->stopped_at = clock_now();
    backlog_end(&output->backlog);
}

bool output_join(struct output *output, int64_t until)
{
    struct timespec limit = clock_timespec(until);
    if (output->has_thread && !pthread_clockjoin_np(output->thread, NULL, CLOCK_MONOTONIC, &limit))
        output->has_thread = false;
    return !output->has_thread;
}

int64_t output_deadline(const struct output *output)
{
    const struct sink *sink = output->sink;
    int64_t patience = sink->is_pipe ? PIPE_PATIENCE : DISK_PATIENCE;
    return later(sink->stopped_at, sink->progress_at) +
           (sink->type->is_push ? PUSH_PATIENCE : patience);
}

bool output_destroy(struct output *output)
{
    bool is_push = output->sink->type->is_push;
    if (output->has_thread) { // stuck in the kernel
        pthread_mutex_lock(&output->lock);
        log_warning("%s does not take the rest of the stream", sink_title(output->name));
        pthread_mutex_unlock(&output->lock);
        pthread_detach(output->thread);
        return is_push;
    }
    // A live reader that was too slow for some frames has no use for them.
    bool is_whole = is_push || output->is_excused ||
                    (!output->failures && !output->sink->has_lost_file &&
                     (!output->dropped || output->sink->is_pipe));
    if (!is_whole && output->state != OUTPUT_FAILED)
        log_error("the recording that ends in %s lacks frames", sink_title(output->name));
    free(output->sink);
    excerpt_destroy(output->excerpt);
    backlog_finish(&output->backlog);
    pthread_mutex_destroy(&output->lock);
    free(output);
    return is_whole;
}

const struct sink_settings *output_settings(const struct output *output)
{
    return &output->sink->settings;
}

// A sound track that is no longer wanted falls silent, but none can be added.
bool output_fits(const struct output *output, const struct sink_settings *wanted)
{
    const struct sink_settings *settings = &output->sink->settings;
    bool same_rate = (int64_t)settings->fps.numerator * wanted->fps.denominator ==
                     (int64_t)wanted->fps.numerator * settings->fps.denominator;
    return strcmp(settings->destination, wanted->destination) == 0 &&
           (settings->sound || !wanted->sound) &&
           (same_rate || !settings->container->constant_rate);
}

enum output_state output_state(struct output *output)
{
    enum intake intake = backlog_intake(&output->backlog);
    pthread_mutex_lock(&output->lock);
    enum output_state state = output->state;
    pthread_mutex_unlock(&output->lock);
    if (state != OUTPUT_WRITING)
        return state;
    return intake == INTAKE_STARTING ? OUTPUT_STARTING
           : intake == INTAKE_OPEN   ? OUTPUT_WRITING
                                     : OUTPUT_SKIPPING;
}

json_t *output_describe(struct output *output)
{
    static const char *const states[] = {
        [OUTPUT_CONNECTING] = "connecting", [OUTPUT_STARTING] = "starting",
        [OUTPUT_WRITING] = "writing",       [OUTPUT_SKIPPING] = "skipping",
        [OUTPUT_INTERRUPTED] = "failed",    [OUTPUT_CLOSED] = "closed",
        [OUTPUT_FAILED] = "failed"};
    const char *state = states[output_state(output)];
    const char *kind = output->sink->type->is_push ? "push" : "record";
    pthread_mutex_lock(&output->lock);
    json_t *object =
        json_pack("{ss so ss so sI sI sI}", "kind", kind, "name", json_from_text(output->name),
                  "state", state, "error", json_text_or_null(output->trouble.text), "written",
                  (json_int_t)output->written, "dropped", (json_int_t)output->dropped, "failures",
                  (json_int_t)output->failures);
    pthread_mutex_unlock(&output->lock);
    return object;
}

bool output_video(struct output *output, const struct video_packet *packet)
{
    // After a reload the old engine still sends the old codec for a moment.
    if (!container_holds(output->sink->settings.container, packet->format.codec))
        return true;
    bool taken = backlog_put_video(&output->backlog, packet);
    if (!taken && !output->skipping)
        log_warning("the %s is not written fast enough: it skips to a keyframe",
                    output->sink->type->is_push ? "push" : "recording");
    output->skipping = !taken;
    taken &= output_state(output) != OUTPUT_INTERRUPTED;
    output->dropped += !taken;
    return taken;
}

bool output_has_written(const struct output *output)
{
    return output->written;
}

void output_excuse(struct output *output)
{
    output->is_excused = true;
}

void output_set_rates(struct output *output, int bitrate, struct fraction fps)
{
    output->sink->bitrate = bitrate;
    output->sink->fps = fps;
}

void output_note_stream(struct output *output, bool is_refused)
{
    output->failures += is_refused && !output->lacks_stream;
    output->lacks_stream = is_refused;
}

void output_sound(struct output *output, const struct sound_packet *packet)
{
    if (output->sink->settings.sound)
        backlog_put_sound(&output->backlog, packet);
}

bool output_wants_keyframe(struct output *output)
{
    bool sink_wants = atomic_exchange(&output->sink->wants_keyframe, false);
    return backlog_wants_keyframe(&output->backlog) || sink_wants;
}
