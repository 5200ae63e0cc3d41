// HEVC and AV1 for encoder `software`: x265 and libaom, through libavcodec. The other AV1 encoders
// there hold frames back.
#include <libavutil/intreadwrite.h>
#include <math.h>
#include <stdatomic.h>

#include "encode/libavcodec.h"
#include "encode/repack.h"
#include "encode/software.h"

// Of luma, in dB: what libaom's finest quantiser reaches on any picture.
#define PSNR_SHARP 43.0

enum {
    ENDLESS_GOP = 1 << 30,
    INDICES_PER_AOM_STEP = 4, // libaom's quantisers go up to 63
    X265_BLOCK = 32,          // libavcodec halves it for a smaller picture
};

static const struct library {
    const char *name;
    const char *options[6][2];
} libraries[CODEC_COUNT] = {
    // A steady quality under the ceiling, as with x264. `psy-rd` would make the chroma of 4:4:4
    // coarser, and without `sao` x265 3.5 leaks that filter's memory. What does not conform is a
    // picture under 32 pixels at a rate that needs level 5. With slices it would hold a frame back.
    [CODEC_HEVC] = {"libx265",
                    {{"preset", "ultrafast"},
                     {"tune", "zerolatency"},
                     {"crf", "18"},
                     {"forced-idr", "1"},
                     {"x265-params",
                      "log-level=none:info=0:open-gop=0:psy-rd=0:sao=1:allow-non-conformance=1"}}},
    // The same: with CBR, FFmpeg 7.1 corrupts the heap as it opens libaom.
    [CODEC_AV1] = {"libaom-av1",
                   {{"usage", "realtime"}, {"crf", "8"}, {"lag-in-frames", "0"}, {"row-mt", "1"}}},
};

struct software {
    struct video_format format;
    const struct slot *slots;
    int x265_vote; // what it has added to `x265_votes`
    const AVCodec *encoder;
    struct libavcodec_rate rate;
    AVCodecContext *context;
    struct repack repack;
    AVFrame *frame; // of the repack's memory
    AVPacket *packet;
};

// x265 keeps tables for the size of its blocks in globals, so all of a process's encoders must
// agree on that. This counts those with the usual blocks, or downwards those with the small ones.
static atomic_int x265_votes;

static bool agree_on_x265_blocks(struct software *software, struct error *error)
{
    const struct slot_format *picture = &software->format.picture;
    int vote = min_int(picture->width, picture->height) < X265_BLOCK ? -1 : 1;
    int votes = x265_votes;
    do {
        if (votes * vote < 0)
            return fail(error, "x265 cannot encode a picture under %d pixels beside a larger one",
                        X265_BLOCK);
    } while (!atomic_compare_exchange_weak(&x265_votes, &votes, votes + vote));
    software->x265_vote = vote;
    return true;
}

static bool set_for_libaom(AVCodecContext *context, int depth, struct error *error)
{
    context->flags |= AV_CODEC_FLAG_PSNR;
    context->qmin /= INDICES_PER_AOM_STEP;
    context->qmax /= INDICES_PER_AOM_STEP;
    // With ten bits, libaom 3.6 crashes in its tools for screens, and above speed 6 it leaves
    // wrong blocks behind.
    if (depth > 8)
        return libavcodec_set(context, "cpu-used", "6", error);
    return libavcodec_set(context, "cpu-used", "8", error) &&
           libavcodec_set(context, "aom-params", "tune-content=screen", error);
}

// Its first frame will be a keyframe.
static bool open_codec(struct software *software, struct error *error)
{
    ff.avcodec_free_context(&software->context);
    AVCodecContext *context = software->context =
        libavcodec_context(software->encoder, &software->format, &software->rate.settings);
    context->pix_fmt = software->frame->format;
    context->gop_size = ENDLESS_GOP;
    context->thread_count = 0; // one for each core
    if (software->format.codec == CODEC_AV1 &&
        !set_for_libaom(context, software->format.picture.depth, error))
        return false;

    const struct library *library = &libraries[software->format.codec];
    for (int i = 0; library->options[i][0]; i++) {
        if (!libavcodec_set(context, library->options[i][0], library->options[i][1], error))
            return false;
    }
    return FFMPEG_CALL(error, avcodec_open2, context, NULL, NULL) ||
           fail(error, "%s cannot make %s: %s", library->name,
                codec_format_title(
                    codec_format_of(software->format.codec, &software->format.picture))
                    .text,
                error->text);
}

static void keep_memory(UNUSED void *opaque, UNUSED uint8_t *data)
{
}

// Both libraries have copied the picture by the time that they give its packet.
static AVFrame *frame_of(const struct repack *repack, const struct slot_format *picture)
{
    static const enum AVPixelFormat formats[2][2] = {{AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV420P10},
                                                     {AV_PIX_FMT_YUV444P, AV_PIX_FMT_YUV444P10}};
    AVFrame *frame = libavcodec_frame(formats[picture->full_chroma][picture->depth > 8], picture);
    frame->buf[0] =
        or_abort(ff.av_buffer_create(repack->planes[0], repack->size, keep_memory, NULL, 0));
    for (int plane = 0; plane < 3; plane++) {
        frame->data[plane] = repack->planes[plane];
        frame->linesize[plane] = repack->pitches[plane];
    }
    return frame;
}

static void destroy(void *encoder)
{
    struct software *software = encoder;
    ff.avcodec_free_context(&software->context);
    x265_votes -= software->x265_vote;
    ff.av_frame_free(&software->frame);
    ff.av_packet_free(&software->packet);
    repack_finish(&software->repack);
    free(software);
}

static bool start(struct software *software, const struct encoder_options *options,
                  struct error *error)
{
    const char *name = libraries[options->codec].name;
    software->format =
        (struct video_format){.codec = options->codec, .picture = options->slots->layout.format};
    software->slots = options->slots;
    if (options->codec == CODEC_HEVC && !agree_on_x265_blocks(software, error))
        return false;
    software->encoder = ff.avcodec_find_encoder_by_name(name);
    if (!software->encoder)
        return fail(error, "libavcodec has no %s, and so no %s: install an FFmpeg built with it",
                    name, codec_title(options->codec));
    if (!repack_init(&software->repack, &options->slots->layout, PACKING_PLANES, error))
        return false;
    software->frame = frame_of(&software->repack, &software->format.picture);
    software->packet = or_abort(ff.av_packet_alloc());
    libavcodec_rate_init(&software->rate, options, true);
    return open_codec(software, error);
}

static void *create(const struct encoder_options *options, struct error *error)
{
    if (!ffmpeg_load(error))
        return NULL;
    struct software *software = NEW(struct software);
    if (start(software, options, error))
        return software;
    destroy(software);
    return NULL;
}

// libaom lowers its quantiser by small steps, which take next to no bits while the picture is still
// a blur. So their size does not show when it is done, but the error that it reports does.
static bool is_blurred(const struct software *software)
{
    const struct slot_format *picture = &software->format.picture;
    const AVPacket *packet = software->packet;
    for (int i = 0; i < packet->side_data_elems; i++) {
        // After the quantiser and the frame's type: a count, and from byte 8 each plane's error.
        const uint8_t *stats = packet->side_data[i].data;
        if (packet->side_data[i].type != AV_PKT_DATA_QUALITY_STATS || stats[5] == 0)
            continue;
        double error = (double)AV_RL64(stats + 8) / picture->width / picture->height;
        double psnr = 20 * log10((1 << picture->depth) - 1) - 10 * log10(error);
        return psnr < PSNR_SHARP;
    }
    return false;
}

static bool encode(void *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    struct software *software = encoder;
    AVPacket *made = software->packet;
    if (libavcodec_rate_update(&software->rate, job) && !open_codec(software, error))
        return false;
    repack_update(&software->repack, &software->slots[job->slot], job->changed);
    software->frame->pts = (int64_t)job->number;
    if (!libavcodec_encode(software->context, software->frame, job->keyframe, made, error))
        return false;
    *packet = (struct packet){
        .data = made->data, .size = made->size, .keyframe = made->flags & AV_PKT_FLAG_KEY};
    libavcodec_rate_count(&software->rate, job, packet);
    if (software->format.codec == CODEC_AV1 && is_blurred(software))
        packet->sharp = false;
    return true;
}

const struct encoder_type software_libavcodec = {
    .create = create,
    .destroy = destroy,
    .encode = encode,
};
