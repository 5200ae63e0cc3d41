#include "daemon/output/container/muxer.h"

#include <math.h>

#include "base/text.h"
#include "config/url.h"
#include "daemon/output/container/sound_track.h"
#include "daemon/output/container/video_track.h"

// With the wait for the next idle call, these two bound what a crash can lose.
#define FLUSH_AFTER (180 * MILLISECOND)
#define HOLD_LIMIT (300 * MILLISECOND)

// At a constant rate, a frame is moved this far at most, or by one frame, to follow the last one
// evenly. That covers the engine's jitter. Sound that leads is noticed sooner than sound that lags.
#define MOST_EARLIER (50 * MILLISECOND)
#define MOST_LATER (35 * MILLISECOND)
// Of the frames of a second. With fewer, the encoder is too slow, which is no jitter to even out.
#define KEEPING_UP 0.9
// How much later the last frame may end.
#define MOST_AT_THE_END (200 * MILLISECOND)

static const AVRational nanoseconds = {1, SECOND};

static const struct option {
    const char *muxer, *name, *value;
} options[] = {
    {"mp4", "movflags", "empty_moov+frag_custom+frag_keyframe+default_base_moof"},
    // How far the stream's clock runs behind, in µs: the time that sound has to arrive in.
    {"mpegts", "max_delay", "200000"},
    // Without its length, a reader knows that a frame is whole only when the next one begins.
    {"mpegts", "omit_video_pes_length", "0"},
    {"flv", "flvflags", "no_duration_filesize"},
    // How long one track waits for the other, in µs. Servers drop a sender that falls silent.
    {"flv", "max_interleave_delta", "500000"},
};

struct muxer {
    AVFormatContext *context;
    struct video_format format;
    char encoder[sizeof((struct video_packet){0}.encoder)];
    bool live, interleaves;
    int64_t origin;
    int64_t unflushed; // the time of the oldest packet that is not in the file yet, or NEVER

    AVStream *video;
    int64_t last_pts, frames;
    // At a constant rate; else 0. FLV's ticks are milliseconds, so these are no whole numbers.
    double frame_ticks, last_place;
    int64_t counted_at, counted_frames;
    bool is_behind; // in the second before that count
    // A file's newest frame waits here, since the next one says how long it lasts.
    AVPacket *held;
    int64_t held_time;

    AVStream *sound; // NULL: none
    struct sound_track track;
};

static bool is_muxer(const struct muxer *muxer, const char *name)
{
    return strcmp(muxer->context->oformat->name, name) == 0;
}

static bool write_packet(struct muxer *muxer, const AVStream *stream, AVPacket *packet,
                         struct error *error)
{
    int64_t time = muxer->origin + ff.av_rescale_q(packet->pts, stream->time_base, nanoseconds);
    muxer->unflushed = earlier(time, muxer->unflushed);
    packet->stream_index = stream->index;
    bool written = muxer->interleaves
                       ? FFMPEG_CALL(error, av_interleaved_write_frame, muxer->context, packet)
                       : FFMPEG_CALL(error, av_write_frame, muxer->context, packet);
    ff.av_packet_unref(packet);
    return written;
}

static bool write_sound(void *data, AVPacket *packet, struct error *error)
{
    struct muxer *muxer = data;
    ff.av_packet_rescale_ts(packet, (AVRational){1, SOUND_RATE}, muxer->sound->time_base);
    return write_packet(muxer, muxer->sound, packet, error);
}

static bool write_header(struct muxer *muxer, struct error *error)
{
    for (const struct option *option = options; option < options + ARRAY_SIZE(options); option++) {
        if (is_muxer(muxer, option->muxer) &&
            !FFMPEG_CALL(error, av_opt_set, muxer->context, option->name, option->value,
                         AV_OPT_SEARCH_CHILDREN))
            return false;
    }
    muxer->context->flush_packets = muxer->live;
    if (!FFMPEG_CALL(error, avformat_write_header, muxer->context, NULL))
        return false;
    ff.avio_flush(muxer->context->pb); // so that a full disk shows before the start is reported
    return ffmpeg_check(muxer->context->pb->error, "avio_flush", error);
}

static bool start(struct muxer *muxer, AVIOContext *io, const struct sink_settings *settings,
                  const struct video_packet *keyframe, struct error *error)
{
    if (!FFMPEG_CALL(error, avformat_alloc_output_context2, &muxer->context, NULL,
                     settings->container->muxer, NULL))
        return false;
    muxer->context->pb = io;
    muxer->video = or_abort(ff.avformat_new_stream(muxer->context, NULL));
    if (!video_track_describe(muxer->video, keyframe, settings, error))
        return false;
    if (muxer->live)
        muxer->video->codecpar->bit_rate = settings->bitrate;
    if (settings->sound) {
        muxer->sound = or_abort(ff.avformat_new_stream(muxer->context, NULL));
        muxer->sound->time_base = (AVRational){1, SOUND_RATE};
        muxer->track = (struct sound_track){write_sound, muxer, settings->channels};
        if (!sound_track_init(&muxer->track, settings->aac, muxer->origin, muxer->sound->codecpar,
                              error))
            return false;
    }
    if (!write_header(muxer, error))
        return false;
    if (container_is_steady(settings->container))
        muxer_set_rate(muxer, settings->fps);
    return true;
}

void muxer_set_rate(struct muxer *muxer, struct fraction fps)
{
    AVRational tick = muxer->video->time_base;
    muxer->frame_ticks = (double)fps.denominator * tick.den / ((double)fps.numerator * tick.num);
}

struct muxer *muxer_create(AVIOContext *io, const struct sink_settings *settings,
                           const struct video_packet *keyframe, struct error *error)
{
    struct muxer *muxer = NEW(struct muxer);
    *muxer = (struct muxer){.format = keyframe->format,
                            .live = is_url(settings->destination),
                            .interleaves = settings->container->is_ingest,
                            .origin = keyframe->time,
                            .counted_at = keyframe->time,
                            .unflushed = NEVER,
                            .last_pts = -1,
                            .held = or_abort(ff.av_packet_alloc())};
    TEXT_COPY(muxer->encoder, keyframe->encoder);
    if (start(muxer, io, settings, keyframe, error))
        return muxer;
    muxer_destroy(muxer);
    return NULL;
}

void muxer_destroy(struct muxer *muxer)
{
    if (!muxer)
        return;
    sound_track_finish(&muxer->track);
    ff.av_packet_free(&muxer->held);
    ff.avformat_free_context(muxer->context);
    free(muxer);
}

const struct video_format *muxer_format(const struct muxer *muxer)
{
    return &muxer->format;
}

// An encoder's own parameter sets may change with its bitrate. Each keyframe carries them.
bool muxer_header_fits(const struct muxer *muxer, const struct video_packet *keyframe)
{
    return video_format_equal(&muxer->format, &keyframe->format) &&
           (strcmp(muxer->encoder, keyframe->encoder) == 0 || is_muxer(muxer, "mpegts") ||
            video_track_has_same_sets(muxer->video, keyframe));
}

static double ticks_in(const struct muxer *muxer, int64_t time)
{
    return (double)ff.av_rescale_q(time, nanoseconds, muxer->video->time_base);
}

// At a constant rate, that is the next frame's, or whole frames later if some are missing.
static double next_place(const struct muxer *muxer, int64_t time)
{
    double place = ticks_in(muxer, time - muxer->origin);
    double step = muxer->frame_ticks, due = muxer->last_place + step;
    if (step == 0 || muxer->last_pts < 0)
        return place;
    if (muxer->is_behind && place > due)
        return due + round((place - due) / step) * step;
    if (place > due + fmax(step, ticks_in(muxer, MOST_EARLIER)))
        return due + floor((place - due) / step) * step;
    return fmin(due, place + fmax(step, ticks_in(muxer, MOST_LATER)));
}

static void count_frame(struct muxer *muxer, int64_t time)
{
    double had = (double)(++muxer->frames - muxer->counted_frames) * muxer->frame_ticks;
    if (time - muxer->counted_at < SECOND)
        return;
    muxer->is_behind = had < KEEPING_UP * ticks_in(muxer, time - muxer->counted_at);
    muxer->counted_at = time;
    muxer->counted_frames = muxer->frames;
}

// Two frames within one of the container's ticks still get a tick each.
static int64_t pts_at(const struct muxer *muxer, double place)
{
    return later(llround(place), muxer->last_pts + 1);
}

static int64_t next_pts(const struct muxer *muxer, int64_t time)
{
    return pts_at(muxer, next_place(muxer, time));
}

// Editors compute the rate as frames divided by length, so the last frame is stretched to make that
// exact.
static int64_t final_pts(const struct muxer *muxer, int64_t time)
{
    int64_t pts = next_pts(muxer, time);
    int64_t exact = llround((double)muxer->frames * muxer->frame_ticks);
    bool is_near = (double)(exact - pts) <= ticks_in(muxer, MOST_AT_THE_END);
    return exact > muxer->last_pts && is_near ? exact : pts;
}

static bool release_frame(struct muxer *muxer, int64_t end_pts, struct error *error)
{
    if (!muxer->held->data)
        return true;
    muxer->held->duration = end_pts - muxer->last_pts;
    return write_packet(muxer, muxer->video, muxer->held, error);
}

// Ends the cluster or fragment, and hands it to the kernel.
static bool flush(struct muxer *muxer, struct error *error)
{
    muxer->unflushed = NEVER;
    if (!FFMPEG_CALL(error, av_write_frame, muxer->context, NULL))
        return false;
    ff.avio_flush(muxer->context->pb);
    // Unless it is told so each time, MP4's muxer moves a fragment that follows a gap forward to
    // the end of the last one.
    return ffmpeg_check(muxer->context->pb->error, "avio_flush", error) &&
           (!is_muxer(muxer, "mp4") || FFMPEG_CALL(error, av_opt_set, muxer->context->priv_data,
                                                   "movflags", "+frag_discont", 0));
}

bool muxer_idle(struct muxer *muxer, int64_t now, struct error *error)
{
    if (!muxer)
        return true;
    if (muxer->sound && !sound_track_advance(&muxer->track, now, error))
        return false;
    // At a constant rate, the frames that belong after it may yet come.
    int64_t end_pts = muxer->frame_ticks > 0 ? muxer->last_pts + llround(muxer->frame_ticks)
                                             : next_pts(muxer, muxer->held_time + HOLD_LIMIT);
    if (now - muxer->held_time >= HOLD_LIMIT && !release_frame(muxer, end_pts, error))
        return false;
    return muxer->live || now - FLUSH_AFTER < muxer->unflushed || flush(muxer, error);
}

bool muxer_video(struct muxer *muxer, const struct video_packet *packet, struct error *error)
{
    double place = next_place(muxer, packet->time);
    int64_t pts = pts_at(muxer, place);
    // A live container goes on through a new size or encoder, and FLV has to say so.
    if (!release_frame(muxer, pts, error) ||
        !video_track_copy(muxer->held, packet, muxer->live, error))
        return false;
    muxer->held->pts = muxer->held->dts = muxer->last_pts = pts;
    muxer->last_place = place;
    muxer->held_time = packet->time;
    count_frame(muxer, packet->time);
    return muxer_idle(muxer, packet->time, error) &&
           (!muxer->live || write_packet(muxer, muxer->video, muxer->held, error));
}

bool muxer_sound(struct muxer *muxer, const struct sound_packet *packet, struct error *error)
{
    return !muxer || sound_track_add(&muxer->track, packet, error);
}

bool muxer_finish(struct muxer *muxer, int64_t end, struct error *error)
{
    return !muxer || (release_frame(muxer, final_pts(muxer, end), error) &&
                      (!muxer->sound || sound_track_end(&muxer->track, end, error)) &&
                      FFMPEG_CALL(error, av_write_trailer, muxer->context));
}
