// A container on its way to a server.
#include <math.h>

#include "base/log.h"
#include "config/url.h"
#include "daemon/output/container/muxer.h"

// A server that neither answers nor reads for this long is called again.
#define SILENCE_LIMIT (10 * SECOND)
// A longer gap between frames is not made up for.
#define MOST_PADDED (100 * MILLISECOND)

struct push {
    struct sink base;
    int64_t deadline; // of the call that is being made
    AVIOContext *io;
    struct muxer *muxer; // NULL until the first keyframe
    int64_t last_time;   // of a frame
    double owed;         // bytes by which it has stayed under its bitrate
};

static int should_interrupt(void *data)
{
    struct push *push = data;
    int64_t now = clock_now(), stopped_at = push->base.stopped_at;
    return now > push->deadline || (stopped_at && (!push->io || now > stopped_at + DRAIN_TIME));
}

// Each of the sink's calls starts with this.
static struct push *begin_call(struct sink *sink)
{
    struct push *push = (struct push *)sink;
    push->deadline = clock_now() + SILENCE_LIMIT;
    return push;
}

static bool explain(struct push *push, struct error *error)
{
    if (clock_now() > push->deadline)
        error_set(error, "no answer for %d seconds", (int)(SILENCE_LIMIT / SECOND));
    return fail(error, "%s %.300s: %s", push->io ? "lost" : "cannot connect to", push->base.name,
                error->text);
}

static void create(struct sink *sink)
{
    url_show(sink->settings.destination, sink->name, sizeof sink->name);
}

// Some of FFmpeg's messages do not name their cause.
static void add_hint(const struct sink *sink, struct error *error)
{
    static const struct {
        const char *scheme, *message, *hint;
    } hints[] = {
        {"srt://", "Connection to",
         "no server is there, or it refuses the passphrase or stream id"},
        {"rtmps://", "Error while reading file",
         "there are no trusted certificates: install ca-certificates, or check SSL_CERT_FILE"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
        if (strcmp(sink->settings.container->mark, hints[i].scheme) == 0 &&
            strstr(error->text, hints[i].message))
            error_set(error, "%s (%s)", error->text, hints[i].hint);
}

static void set_option(void *options, const char *name, const char *value)
{
    ff.av_dict_set(options, name, value, 0);
}

static bool open_sink(struct sink *sink, struct error *error)
{
    struct push *push = begin_call(sink);
    const char *url = sink->settings.destination;
    if (!ffmpeg_load_containers(error))
        return explain(push, error);
    ffmpeg_guard_url(url);
    if (url_listens(url)) {
        log_info("waiting for a caller at %s", sink->name);
        push->deadline = NEVER;
    }

    // Seven whole packets of MPEG-TS, unless the URL says otherwise. There is no tcp_nodelay, since
    // FFmpeg writes the one-byte header of each RTMP chunk by itself.
    AVDictionary *options = NULL;
    set_option(&options, "pkt_size", "1316");
    set_option(&options, "tls_verify", "1");
    set_option(&options, "ca_file", getenv("SSL_CERT_FILE"));
    char address[PATH_MAX];
    url_for_ffmpeg(url, address, set_option, &options);
    bool connected = FFMPEG_CALL(error, avio_open2, &push->io, address, AVIO_FLAG_WRITE,
                                 &(AVIOInterruptCB){should_interrupt, push}, &options);
    ff.av_dict_free(&options);
    if (connected)
        log_info("pushing to %s", sink->name);
    else
        add_hint(sink, error);
    return connected || explain(push, error);
}

static void close_sink(struct sink *sink)
{
    struct push *push = (struct push *)sink;
    muxer_destroy(push->muxer);
    push->muxer = NULL;
    if (push->io)
        ff.avio_closep(&push->io);
}

// Makes up for a quiet picture with H.264's filler data (7.3.2.7), which decoders skip. Returns the
// padded packet's bytes, or NULL if it needs none.
static uint8_t *pad(struct push *push, struct video_packet *packet)
{
    static const uint8_t start[] = {0, 0, 1, 12};
    double per_second = push->base.bitrate / 8.0;
    int64_t passed = earlier(packet->time - push->last_time, MOST_PADDED);
    push->last_time = packet->time;
    push->owed =
        fmax(push->owed + per_second * (double)passed / SECOND - (double)packet->size, -per_second);
    if (push->owed <= sizeof start + 1)
        return NULL;
    size_t size = (size_t)push->owed;
    uint8_t *bytes = allocate(packet->size + size), *filler = bytes + packet->size;
    memcpy(bytes, packet->data, packet->size);
    memset(filler, 0xff, size);
    memcpy(filler, start, sizeof start);
    filler[size - 1] = 0x80;
    packet->data = bytes;
    packet->size += size;
    push->owed = 0;
    return bytes;
}

static bool video(struct sink *sink, const struct video_packet *packet, struct error *error)
{
    struct push *push = begin_call(sink);
    if (push->muxer && muxer_format(push->muxer)->codec != packet->format.codec)
        return fail(error, "the new codec needs a new connection to %.300s", sink->name);
    if (!push->muxer)
        push->muxer = muxer_create(push->io, &sink->settings, packet, error);
    if (!push->muxer)
        return explain(push, error);
    muxer_set_rate(push->muxer, sink->fps);
    struct video_packet padded = *packet;
    uint8_t *bytes = sink->settings.container->is_ingest ? pad(push, &padded) : NULL;
    bool is_sent = muxer_video(push->muxer, &padded, error);
    free(bytes);
    return is_sent || explain(push, error);
}

static bool sound(struct sink *sink, const struct sound_packet *packet, struct error *error)
{
    struct push *push = begin_call(sink);
    return muxer_sound(push->muxer, packet, error) || explain(push, error);
}

static bool idle(struct sink *sink, int64_t now, struct error *error)
{
    struct push *push = begin_call(sink);
    return muxer_idle(push->muxer, now, error) || explain(push, error);
}

static bool finish(struct sink *sink, int64_t end, struct error *error)
{
    struct push *push = begin_call(sink);
    return muxer_finish(push->muxer, end, error) || explain(push, error);
}

const struct sink_type push_sink = {.size = sizeof(struct push),
                                    .is_push = true,
                                    .create = create,
                                    .video = video,
                                    .idle = idle,
                                    .open = open_sink,
                                    .sound = sound,
                                    .finish = finish,
                                    .close = close_sink};
