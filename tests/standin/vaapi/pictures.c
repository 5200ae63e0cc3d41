// Contexts and their pictures. A picture is read only when the client waits for it, as late as a
// GPU might, and a second one before that is a violation: nothing may be buffered.
#include "driver.h"

struct context {
    VAContextID id;
    struct config config;
    int width, height;
    enum {
        IDLE,
        BEGUN,
        SUBMITTED
    } state;
    VASurfaceID input, last_reconstructed;
    struct parameters parameters;
    struct codec *codec;
};

static VAStatus vaCreateContext_(VADriverContextP driver, VAConfigID config, int width, int height,
                                 int flags, __attribute__((unused)) VASurfaceID *targets,
                                 int target_count, VAContextID *id)
{
    DRIVER_CALL();
    int max_size = strict_setting("STANDIN_VAAPI_MAX_SIZE", 4096);
    REQUIRE(flags == VA_PROGRESSIVE && target_count == 0, "unexpected flags or targets");
    REQUIRE(width >= MIN_SIZE && height >= MIN_SIZE && width <= max_size && height <= max_size,
            "%dx%d is outside the limits", width, height);
    struct context *context = object_create(driver, "context", sizeof *context);
    context->config = *(struct config *)object_find(driver, "config", config);
    context->parameters.format.codec = context->config.profile->codec;
    context->width = width;
    context->height = height;
    unsigned mode = context->config.rate_mode;
    strict_note("node=%d entry=%s rate=%s", ((struct display *)driver->pDriverData)->node,
                context->config.entry == VAEntrypointEncSliceLP ? "low-power" : "normal",
                mode == VA_RC_VBR   ? "VBR"
                : mode == VA_RC_CBR ? "CBR"
                                    : "CQP");
    *id = context->id;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaDestroyContext_(VADriverContextP driver, VAContextID id)
{
    STRICT_CALL();
    struct context *context = object_find(driver, "context", id);
    if (context->codec)
        codec_destroy(context->codec);
    handle_destroy(context);
    return VA_STATUS_SUCCESS;
}

static VAStatus vaBeginPicture_(VADriverContextP driver, VAContextID id, VASurfaceID input)
{
    DRIVER_CALL();
    struct context *context = object_find(driver, "context", id);
    REQUIRE(context->state == IDLE, "the picture before has not been collected");
    const struct parameters *old = &context->parameters;
    context->parameters = (struct parameters){.format = old->format, .rate = old->rate};
    context->input = input;
    context->state = BEGUN;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaRenderPicture_(VADriverContextP driver, VAContextID id, VABufferID *buffers,
                                 int count)
{
    STRICT_CALL();
    struct context *context = object_find(driver, "context", id);
    REQUIRE(context->state == BEGUN, "no picture was begun");
    if (fault)
        context->state = IDLE;
    for (int i = 0; !fault && i < count; i++)
        parameters_read(&context->parameters, object_find(driver, "buffer", buffers[i]));
    return fault;
}

static void check_picture(VADriverContextP driver, const struct context *context)
{
    const struct parameters *parameters = &context->parameters;
    const struct surface *input = object_find(driver, "surface", context->input);
    REQUIRE(parameters->slices && parameters->coded, "the picture's parameters are missing");
    const struct coder_format *format = &parameters->format;
    REQUIRE(format->codec != CODER_H264 ||
                parameters->macroblocks * 256 == context->width * context->height,
            "the slices are not the whole picture");
    REQUIRE(parameters->slices <= (model_of(driver)->recent ? MAX_SLICES : 1),
            "there are %d slices", parameters->slices);
    int block = format->codec == CODER_AV1 ? 64 : 16;
    REQUIRE(((format->width + block - 1) & -block) == context->width &&
                ((format->height + block - 1) & -block) == context->height &&
                whole_blocks(input->width) >= format->width &&
                whole_blocks(input->height) >= format->height,
            "the context, the sequence and the surface differ in size");
    REQUIRE((input->kind->format & context->config.profile->surfaces) &&
                (input->kind->depth == format->depth || format->codec == CODER_AV1) &&
                input->kind->full_chroma == format->full_chroma,
            "the profile, the sequence and the surface differ in chroma or depth");
    object_find(driver, "surface", parameters->reconstructed);
    REQUIRE(parameters->keyframe ? parameters->has_sequence
                                 : parameters->reference == context->last_reconstructed,
            "the picture starts no sequence, and does not follow the last one");
    REQUIRE(context->config.rate_mode == VA_RC_CQP ||
                (parameters->rate.bitrate && parameters->rate.buffer_bits),
            "rate control has no bitrate or no buffer");

    unsigned needed = 0, given = parameters->packed_headers;
    if (!model_of(driver)->like_mesa)
        needed = (format->codec == CODER_AV1 ? VA_ENC_PACKED_HEADER_PICTURE
                                             : VA_ENC_PACKED_HEADER_SLICE) |
                 (parameters->keyframe ? VA_ENC_PACKED_HEADER_SEQUENCE : 0);
    REQUIRE(!(needed & ~given) && !(given & ~context->config.packed_headers),
            "the packed headers are %#x, and %#x are needed", given, needed);
}

static VAStatus vaEndPicture_(VADriverContextP driver, VAContextID id)
{
    STRICT_CALL();
    struct context *context = object_find(driver, "context", id);
    // FFmpeg ends a picture even when its beginning has failed.
    bool begun = context->state == BEGUN;
    context->state = IDLE;
    if (fault || !begun)
        return fault ? fault : VA_STATUS_ERROR_OPERATION_FAILED;
    if (model_of(driver)->lacks_firmware && context->config.entry == VAEntrypointEncSliceLP &&
        context->config.rate_mode != VA_RC_CQP)
        return VA_STATUS_ERROR_ENCODING_ERROR;
    check_picture(driver, context);

    const struct parameters *parameters = &context->parameters;
    const struct rate *rate = &parameters->rate;
    const struct surface *input = object_find(driver, "surface", context->input);
    struct buffer *coded = object_find(driver, "buffer", parameters->coded);
    REQUIRE(coded->type == VAEncCodedBufferType && !coded->mapped, "the coded buffer is unfit");
    coded->segment = (VACodedBufferSegment){0};
    strict_note("keyframe=%d dmabuf=%d bitrate=%u fps=%g qp=%u", parameters->keyframe,
                input->dmabuf >= 0, rate->bitrate, (double)rate->fps_num / rate->fps_den, rate->qp);
    context->last_reconstructed = parameters->reconstructed;
    context->state = SUBMITTED;
    return VA_STATUS_SUCCESS;
}

// The context whose submitted picture has this input surface or coded buffer, or NULL.
static struct context *context_using(VAGenericID id)
{
    for (struct context *each = NULL; (each = handle_next("context", each));)
        if (each->state == SUBMITTED && (each->input == id || each->parameters.coded == id))
            return each;
    return NULL;
}

bool surface_is_being_encoded(VASurfaceID surface)
{
    return context_using(surface);
}

// A fault loses the picture.
static VAStatus finish(VADriverContextP driver, struct context *context, int fault)
{
    if (context)
        context->state = IDLE;
    if (!context || fault)
        return fault;
    const struct parameters *parameters = &context->parameters;
    const struct surface *input = object_find(driver, "surface", context->input);
    if (!context->codec)
        context->codec = codec_create(parameters, input, model_of(driver)->like_mesa);
    codec_encode(context->codec, input, parameters->keyframe,
                 object_find(driver, "buffer", parameters->coded));
    return VA_STATUS_SUCCESS;
}

static VAStatus vaSyncSurface_(VADriverContextP driver, VASurfaceID id)
{
    STRICT_CALL();
    object_find(driver, "surface", id);
    return finish(driver, context_using(id), fault);
}

static VAStatus vaSyncBuffer_(VADriverContextP driver, VABufferID id,
                              __attribute__((unused)) uint64_t timeout)
{
    // This is how FFmpeg asks whether the call exists.
    if (id == VA_INVALID_ID)
        return VA_STATUS_ERROR_INVALID_BUFFER;
    STRICT_CALL();
    object_find(driver, "buffer", id);
    return finish(driver, context_using(id), fault);
}

void offer_picture_calls(struct VADriverVTable *calls, const struct model *model)
{
    calls->vaCreateContext = vaCreateContext_;
    calls->vaDestroyContext = vaDestroyContext_;
    calls->vaBeginPicture = vaBeginPicture_;
    calls->vaRenderPicture = vaRenderPicture_;
    calls->vaEndPicture = vaEndPicture_;
    calls->vaSyncSurface = vaSyncSurface_;
    calls->vaSyncBuffer = model->like_mesa ? NULL : vaSyncBuffer_;
}
