// Encoder `software`: hands each codec to the library that this build has for it.
#include "encode/software.h"

struct software {
    const struct encoder_type *back_end;
    void *encoder;
};

static const struct encoder_type *back_end_for(UNUSED enum codec codec)
{
#if HAVE_X264
    if (codec == CODEC_H264)
        return &software_x264;
#endif
#if HAVE_FFMPEG
    if (codec != CODEC_H264)
        return &software_libavcodec;
#endif
    return NULL;
}

static void *create(const struct encoder_options *options, struct error *error)
{
    const struct encoder_type *back_end = back_end_for(options->codec);
    if (!back_end) {
        error_set(error, "this punktd was built with %s=0, so it has no %s",
                  options->codec == CODEC_H264 ? "X264" : "FFMPEG", codec_title(options->codec));
        return NULL;
    }
    void *encoder = back_end->create(options, error);
    if (!encoder)
        return NULL;
    struct software *software = NEW(struct software);
    *software = (struct software){.back_end = back_end, .encoder = encoder};
    return software;
}

static void destroy(void *encoder)
{
    struct software *software = encoder;
    software->back_end->destroy(software->encoder);
    free(software);
}

static bool encode(void *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    struct software *software = encoder;
    return software->back_end->encode(software->encoder, job, packet, error);
}

static bool repeat(void *encoder, uint64_t number, struct packet *packet)
{
    struct software *software = encoder;
    return software->back_end->repeat &&
           software->back_end->repeat(software->encoder, number, packet);
}

static bool invalidate(void *encoder, uint64_t first)
{
    struct software *software = encoder;
    return software->back_end->invalidate &&
           software->back_end->invalidate(software->encoder, first);
}

const struct encoder_type software_encoder = {
    .name = "software",
    .reads = SLOT_HOST,
    .create = create,
    .destroy = destroy,
    .encode = encode,
    .repeat = repeat,
    .invalidate = invalidate,
};
