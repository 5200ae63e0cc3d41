#include "output/output.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/url.h"
#include "output/backlog.h"

#define IDLE_INTERVAL (100 * MILLISECOND)
#define FIRST_RETRY (500 * MILLISECOND)
#define LAST_RETRY (8 * SECOND)

// How many packets may wait. To a live reader old ones are of no use; a file wants them all.
enum {
    LIVE_PACKETS = 512,
    BATCHED_PACKETS = 16384
};

struct output {
    struct sink *sink;
    struct backlog backlog;
    pthread_t thread;
    bool has_thread, skipping; // the daemon's, with `dropped`
    uint64_t dropped;
    _Atomic uint64_t written;

    pthread_mutex_t lock; // for all below
    char name[PATH_MAX];
    struct error trouble; // empty: none
    bool ended, reader_left;
};

// What the daemon may read of the sink.
static void publish(struct output *output, const struct error *trouble, bool ended)
{
    pthread_mutex_lock(&output->lock);
    TEXT_COPY(output->name, output->sink->name);
    TEXT_COPY(output->trouble.text, trouble ? trouble->text : "");
    output->ended = ended;
    output->reader_left = output->sink->reader_left;
    pthread_mutex_unlock(&output->lock);
}

static bool deliver(struct output *output, const struct parcel *parcel, struct error *error)
{
    struct sink *sink = output->sink;
    if (!parcel->is_video)
        return sink->type->sound(sink, &parcel->sound, error);
    if (!sink->type->video(sink, &parcel->video, error))
        return false;
    if (parcel->video.keyframe)
        publish(output, NULL, false);
    output->written++;
    return true;
}

static bool deliver_all(struct output *output, struct error *error)
{
    bool delivered = true;
    for (struct parcel *parcel; delivered && (parcel = backlog_take(&output->backlog));) {
        delivered = deliver(output, parcel, error);
        free(parcel);
    }
    return delivered;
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
    return !sink->type->finish || sink->type->finish(sink, sink->stopped_at, error);
}

static bool open_and_serve(struct output *output, struct error *error)
{
    struct sink *sink = output->sink;
    bool opened = !sink->type->open || sink->type->open(sink, error);
    if (opened && sink->type->reconnects)
        backlog_open(&output->backlog);
    bool stopped = opened && serve(output, error);
    backlog_shut(&output->backlog);
    sink->type->close(sink);
    return stopped;
}

static void run_once(struct output *output)
{
    struct error error;
    if (open_and_serve(output, &error))
        return;
    if (output->sink->reader_left)
        log_info("%s", error.text);
    else
        log_error("%s", error.text);
    publish(output, &error, true);
}

// Returns false if the output is stopped meanwhile.
static bool rest(struct output *output, int64_t duration)
{
    int64_t until = clock_now() + duration;
    while (backlog_wait(&output->backlog, until)) {
        if (clock_now() >= until)
            return true;
    }
    return false;
}

static void run_with_retries(struct output *output)
{
    for (int64_t pause = FIRST_RETRY;; pause = earlier(2 * pause, LAST_RETRY)) {
        int64_t start = clock_now();
        uint64_t written = output->written;
        struct error error;
        if (open_and_serve(output, &error) || output->sink->stopped_at)
            return;
        // A server that takes each call and then hangs up gets the longer pauses too.
        if (output->written > written && clock_now() - start > LAST_RETRY)
            pause = FIRST_RETRY;
        if (strcmp(error.text, output->trouble.text) != 0)
            log_warning("%s; trying again", error.text);
        publish(output, &error, false);
        if (!rest(output, pause))
            return;
    }
}

static void *run(void *data)
{
    struct output *output = data;
    pthread_setname_np(pthread_self(), "output");
    if (output->sink->type->reconnects)
        run_with_retries(output);
    else
        run_once(output);
    return NULL;
}

static const struct sink_type *sink_type_for(UNUSED const struct sink_settings *settings)
{
#if HAVE_FFMPEG
    if (settings->container->muxer)
        return is_url(settings->destination) ? &push_sink : &file_sink;
#endif
    return &raw_sink;
}

bool output_create(struct output **made, const struct sink_settings *settings, struct error *error)
{
    const struct sink_type *type = sink_type_for(settings);
    struct output *output = *made = NEW(struct output);
    struct sink *sink = output->sink = allocate(type->size);
    sink->type = type;
    sink->settings = *settings;
    pthread_mutex_init(&output->lock, NULL);
    backlog_init(&output->backlog, type->batches ? BATCHED_PACKETS : LIVE_PACKETS, type->batches);
    if (!type->reconnects)
        backlog_open(&output->backlog);

    bool created = type->create(sink, error);
    if (created && !type->reconnects)
        log_info("recording to %s", sink_title(sink->name));
    publish(output, NULL, false);
    output->has_thread = created && (pthread_create(&output->thread, NULL, run, output) == 0 ||
                                     fail(error, "cannot start the output's thread"));
    if (!output->has_thread) {
        backlog_shut(&output->backlog);
        type->close(sink);
        publish(output, error, true);
    }
    return output->has_thread;
}

void output_stop(struct output *output)
{
    output->sink->stopped_at = clock_now();
    backlog_end(&output->backlog);
}

bool output_destroy(struct output *output, int64_t deadline)
{
    struct timespec limit = clock_timespec(deadline);
    if (output->has_thread && pthread_clockjoin_np(output->thread, NULL, CLOCK_MONOTONIC, &limit))
        return false;
    free(output->sink);
    backlog_finish(&output->backlog);
    pthread_mutex_destroy(&output->lock);
    free(output);
    return true;
}

void output_abandon(struct output *output)
{
    pthread_mutex_lock(&output->lock);
    log_warning("%s does not take the rest of the stream", sink_title(output->name));
    pthread_mutex_unlock(&output->lock);
    pthread_detach(output->thread);
}

const struct sink_settings *output_settings(const struct output *output)
{
    return &output->sink->settings;
}

enum output_state output_state(struct output *output)
{
    enum flow flow = backlog_flow(&output->backlog);
    pthread_mutex_lock(&output->lock);
    bool ended = output->ended, reader_left = output->reader_left;
    pthread_mutex_unlock(&output->lock);
    if (ended)
        return reader_left ? OUTPUT_CLOSED : OUTPUT_FAILED;
    if (flow == FLOW_SHUT) // a file is, while it is being closed after a failure
        return output->sink->type->reconnects ? OUTPUT_CONNECTING : OUTPUT_SKIPPING;
    return flow == FLOW_STARTING ? OUTPUT_STARTING
           : flow == FLOW_OPEN   ? OUTPUT_WRITING
                                 : OUTPUT_SKIPPING;
}

json_t *output_describe(struct output *output)
{
    static const char *const states[] = {
        [OUTPUT_CONNECTING] = "connecting", [OUTPUT_STARTING] = "starting",
        [OUTPUT_WRITING] = "writing",       [OUTPUT_SKIPPING] = "skipping",
        [OUTPUT_CLOSED] = "closed",         [OUTPUT_FAILED] = "failed"};
    const char *state = states[output_state(output)];
    const char *kind = output->sink->type->reconnects ? "push" : "record";
    pthread_mutex_lock(&output->lock);
    json_t *object =
        json_pack("{ss so ss so sI sI}", "kind", kind, "name", json_from_text(output->name),
                  "state", state, "error", json_text_or_null(output->trouble.text), "written",
                  (json_int_t)output->written, "dropped", (json_int_t)output->dropped);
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
                    output->sink->type->reconnects ? "push" : "recording");
    output->skipping = !taken;
    output->dropped += !taken;
    return taken;
}

void output_sound(struct output *output, const struct sound_packet *packet)
{
    if (output->sink->settings.sound)
        backlog_put_sound(&output->backlog, packet);
}

bool output_wants_keyframe(struct output *output)
{
    return backlog_wants_keyframe(&output->backlog);
}
