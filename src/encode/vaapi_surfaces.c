#include "encode/vaapi_surfaces.h"

#include <drm_fourcc.h>
#include <libavutil/hwcontext_drm.h>

static AVFrame *new_frame(enum AVPixelFormat format, const struct slot *slot)
{
    return libavcodec_frame(format, &slot->layout.format);
}

static AVHWFramesContext *frames_of(const struct vaapi_surfaces *surfaces)
{
    return (AVHWFramesContext *)surfaces->context->data;
}

static ptrdiff_t chroma_offset(const struct slot *slot)
{
    return (ptrdiff_t)slot->layout.rows * slot->layout.pitch;
}

// A layer for each plane: Mesa 22 refuses a single NV12 layer with a modifier. FFmpeg knows
// P010 by these two formats alone.
static AVDRMFrameDescriptor describe(const struct slot *slot)
{
    int pitch = slot->layout.pitch;
    bool wide = slot->layout.format.depth > 8;
    return (AVDRMFrameDescriptor){
        .nb_objects = 1,
        .objects = {{.fd = slot->dmabuf,
                     .size = slot->dmabuf_size,
                     .format_modifier = DRM_FORMAT_MOD_LINEAR}},
        .nb_layers = 2,
        .layers = {{.format = wide ? DRM_FORMAT_R16 : DRM_FORMAT_R8,
                    .nb_planes = 1,
                    .planes = {{.pitch = pitch}}},
                   {.format = wide ? DRM_FORMAT_RG1616 : DRM_FORMAT_GR88,
                    .nb_planes = 1,
                    .planes = {{.offset = chroma_offset(slot), .pitch = pitch}}}},
    };
}

static bool import(struct vaapi_surfaces *surfaces, int index, struct error *error)
{
    const struct slot *slot = &surfaces->slots[index];
    AVFrame *source = new_frame(AV_PIX_FMT_DRM_PRIME, slot);
    source->buf[0] = or_abort(ff.av_buffer_allocz(sizeof(AVDRMFrameDescriptor)));
    source->data[0] = source->buf[0]->data;
    *(AVDRMFrameDescriptor *)source->data[0] = describe(slot);

    AVFrame *surface = surfaces->frames[index] = new_frame(AV_PIX_FMT_VAAPI, slot);
    surface->hw_frames_ctx = or_abort(ff.av_buffer_ref(surfaces->context));
    bool mapped = FFMPEG_CALL(error, av_hwframe_map, surface, source,
                              AV_HWFRAME_MAP_READ | AV_HWFRAME_MAP_DIRECT);
    ff.av_frame_free(&source);
    return mapped || fail(error, "cannot import a linear dmabuf: %s", error->text);
}

bool vaapi_surfaces_can_read(const struct slot *slot, struct error *error)
{
    return slot->memory == SLOT_HOST || !slot->layout.format.full_chroma ||
           fail(error, "VAAPI takes 4:4:4 only in a packed form, which the CPU makes");
}

bool vaapi_surfaces_init(struct vaapi_surfaces *surfaces, const struct vaapi_device *device,
                         const struct slot *slots, int count, struct error *error)
{
    *surfaces = (struct vaapi_surfaces){
        .context = or_abort(ff.av_hwframe_ctx_alloc(device->context)), .slots = slots};
    AVHWFramesContext *context = frames_of(surfaces);
    context->format = AV_PIX_FMT_VAAPI;
    context->sw_format = device->pixels;
    context->width = slots->layout.format.width;
    context->height = slots->layout.format.height;
    if (!FFMPEG_CALL(error, av_hwframe_ctx_init, surfaces->context))
        return false;

    if (slots->layout.format.full_chroma &&
        !repack_init(&surfaces->repack, &slots->layout, PACKING_WORDS, error))
        return false;
    if (slots->memory == SLOT_HOST) {
        surfaces->frames[0] = or_abort(ff.av_frame_alloc());
        return FFMPEG_CALL(error, av_hwframe_get_buffer, surfaces->context, surfaces->frames[0], 0);
    }
    for (int i = 0; i < count; i++)
        if (!import(surfaces, i, error))
            return false;
    return true;
}

void vaapi_surfaces_finish(struct vaapi_surfaces *surfaces)
{
    if (!surfaces->context)
        return;
    for (int i = 0; i < SLOT_COUNT; i++)
        ff.av_frame_free(&surfaces->frames[i]);
    ff.av_buffer_unref(&surfaces->context);
    repack_finish(&surfaces->repack);
}

static bool upload(struct vaapi_surfaces *surfaces, const struct encode_job *job,
                   struct error *error)
{
    const struct slot *slot = &surfaces->slots[job->slot];
    AVFrame *source = new_frame(frames_of(surfaces)->sw_format, slot);
    if (slot->layout.format.full_chroma) {
        repack_update(&surfaces->repack, slot, job->changed);
        source->data[0] = surfaces->repack.planes[0];
        source->linesize[0] = surfaces->repack.pitches[0];
    } else {
        source->data[0] = slot->host;
        source->data[1] = slot->host + chroma_offset(slot);
        source->linesize[0] = source->linesize[1] = slot->layout.pitch;
    }
    // FFmpeg only logs a vaPutImage that fails, which would leave the old picture in place.
    bool uploaded = FFMPEG_CALL(error, av_hwframe_transfer_data, surfaces->frames[0], source, 0) &&
                    ffmpeg_check_silence(error);
    ff.av_frame_free(&source);
    return uploaded;
}

AVFrame *vaapi_surfaces_read(struct vaapi_surfaces *surfaces, const struct encode_job *job,
                             struct error *error)
{
    if (surfaces->slots->memory == SLOT_DMABUF)
        return surfaces->frames[job->slot];
    return upload(surfaces, job, error) ? surfaces->frames[0] : NULL;
}
