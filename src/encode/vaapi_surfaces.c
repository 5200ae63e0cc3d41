#include "encode/vaapi_surfaces.h"

#include <drm_fourcc.h>
#include <libavutil/hwcontext_drm.h>

static AVFrame *new_frame(enum AVPixelFormat format, const struct slot *slot)
{
    AVFrame *frame = or_abort(ff.av_frame_alloc());
    frame->format = format;
    frame->width = slot->layout.format.width;
    frame->height = slot->layout.format.height;
    return frame;
}

static ptrdiff_t chroma_offset(const struct slot *slot)
{
    return (ptrdiff_t)slot->layout.rows * slot->layout.pitch;
}

// A layer for each plane: Mesa 22 refuses a single NV12 layer with a modifier.
static AVDRMFrameDescriptor describe(const struct slot *slot)
{
    int pitch = slot->layout.pitch;
    return (AVDRMFrameDescriptor){
        .nb_objects = 1,
        .objects = {{slot->dmabuf, slot->dmabuf_size, DRM_FORMAT_MOD_LINEAR}},
        .nb_layers = 2,
        .layers = {{DRM_FORMAT_R8, 1, {{0, 0, pitch}}},
                   {DRM_FORMAT_GR88, 1, {{0, chroma_offset(slot), pitch}}}},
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

bool vaapi_surfaces_init(struct vaapi_surfaces *surfaces, const struct vaapi_device *device,
                         const struct slot *slots, int count, struct error *error)
{
    *surfaces = (struct vaapi_surfaces){
        .context = or_abort(ff.av_hwframe_ctx_alloc(device->context)), .slots = slots};
    AVHWFramesContext *context = (AVHWFramesContext *)surfaces->context->data;
    context->format = AV_PIX_FMT_VAAPI;
    context->sw_format = AV_PIX_FMT_NV12;
    context->width = slots->layout.format.width;
    context->height = slots->layout.format.height;
    if (!FFMPEG_CALL(error, av_hwframe_ctx_init, surfaces->context))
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
}

static bool upload(AVFrame *surface, const struct slot *slot, struct error *error)
{
    AVFrame *source = new_frame(AV_PIX_FMT_NV12, slot);
    source->data[0] = slot->host;
    source->data[1] = slot->host + chroma_offset(slot);
    source->linesize[0] = source->linesize[1] = slot->layout.pitch;
    // FFmpeg only logs a vaPutImage that fails, which would leave the old picture in place.
    bool uploaded = FFMPEG_CALL(error, av_hwframe_transfer_data, surface, source, 0) &&
                    ffmpeg_check_silence(error);
    ff.av_frame_free(&source);
    return uploaded;
}

AVFrame *vaapi_surfaces_read(struct vaapi_surfaces *surfaces, int slot, struct error *error)
{
    if (surfaces->slots[slot].memory == SLOT_DMABUF)
        return surfaces->frames[slot];
    return upload(surfaces->frames[0], &surfaces->slots[slot], error) ? surfaces->frames[0] : NULL;
}
