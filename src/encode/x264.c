// H.264 for encoder `software`: x264, told which macroblocks changed and which quantiser to use.
#include "encode/software.h"

#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <x264.h>

#include "base/text.h"
#include "encode/colour_tags.h"
#include "encode/quantiser.h"
#include "encode/references.h"
#include "encode/repack.h"

struct software {
    x264_t *x264;
    const struct slot *slots;
    struct repack repack; // for ten bits alone
    struct quantiser quantiser;
    struct references references;
    struct renumberer renumberer;
    bool can_repeat;
    int columns, rows;
    uint8_t *unchanged; // one for each macroblock
    char complaint[200];
};

PRINTF(3, 0) static void on_log(void *data, UNUSED int level, const char *format, va_list arguments)
{
    struct software *software = data;
    vsnprintf(software->complaint, sizeof software->complaint, format, arguments);
}

// Slices share one frame among the cores, and add no delay. Each costs some bits and a wake-up, so
// a small picture gets few.
static int thread_count(int macroblocks)
{
    cpu_set_t cores;
    int available = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return clamp_int(macroblocks / 2000, 1, min_int(available, 16));
}

static int colour_space(const struct slot_format *format)
{
    if (format->depth > 8)
        return (format->full_chroma ? X264_CSP_I444 : X264_CSP_I420) | X264_CSP_HIGH_DEPTH;
    return format->full_chroma ? X264_CSP_I444 : X264_CSP_NV12;
}

// x264 counts from the finest quantiser, and each bit beyond eight adds six finer ones.
static int x264_qp(const struct slot_format *format, int qp)
{
    return qp + 6 * (format->depth - 8);
}

static void set_params(x264_param_t *params, struct software *software,
                       const struct encoder_options *options)
{
    const struct slot_format *format = &options->slots->layout.format;
    x264_param_default_preset(params, "ultrafast", "zerolatency");
    params->pf_log = on_log;
    params->p_log_private = software;
    params->i_log_level = X264_LOG_ERROR;
    params->i_csp = colour_space(format) & X264_CSP_MASK;
    params->i_bitdepth = format->depth;
    params->i_width = format->width;
    params->i_height = format->height;
    params->i_fps_num = (uint32_t)lround(options->fps * 1000);
    params->i_fps_den = 1000;
    int threads = thread_count(software->columns * software->rows);
    params->i_slice_count = options->slices; // with threads, x264 makes one for each instead
    params->i_threads = threads > 1 ? max_int(threads, options->slices) : 1;
    params->i_dpb_size = software->references.count; // it searches the newest alone
    params->i_keyint_max = X264_KEYINT_MAX_INFINITE;
    params->analyse.b_mb_info = 1;
    params->b_cabac = params->analyse.i_weighted_pred = 0; // as in the preset; `repeat` needs it
    if (format->full_chroma)
        params->analyse.b_psy = 0; // with it, x264 makes the chroma of 4:4:4 coarser

    // x264's own rate control costs a third more time, and knows nothing of a still screen. With a
    // constant quantiser it takes ours for each frame, as long as that lies between its I and B
    // quantisers: these factors put them at 11 and 51.
    params->rc.i_rc_method = X264_RC_CQP;
    params->rc.i_qp_constant = x264_qp(format, 31);
    params->rc.f_ip_factor = params->rc.f_pb_factor = 10;

    struct colour_tags tags = colour_tags_of(format->matrix);
    params->vui.i_vidformat = VUI_VIDEO_FORMAT_UNSPECIFIED;
    params->vui.b_fullrange = format->full_range;
    params->vui.i_colorprim = tags.primaries;
    params->vui.i_transfer = tags.transfer;
    params->vui.i_colmatrix = tags.matrix;
    params->vui.i_chroma_loc = VUI_CHROMA_CENTRE;
}

static void destroy(void *encoder)
{
    struct software *software = encoder;
    if (software->x264)
        x264_encoder_close(software->x264);
    repack_finish(&software->repack);
    free(software->renumberer.bytes);
    free(software->unchanged);
    free(software);
}

static bool open_x264(struct software *software, const struct encoder_options *options,
                      struct error *error)
{
    const struct slot_format *format = &options->slots[0].layout.format;
    software->slots = options->slots;
    software->columns = align_up(format->width, TILE) / TILE;
    software->rows = align_up(format->height, TILE) / TILE;
    if (format->depth > 8 &&
        !repack_init(&software->repack, &options->slots->layout, PACKING_PLANES, error))
        return false;
    software->unchanged = allocate((size_t)software->columns * software->rows);
    quantiser_init(&software->quantiser, format);
    software->quantiser.finest = QP_SHARP;
    references_init(&software->references, options);
    software->renumberer.widens = software->references.count > 1; // x264's wraps every 16 frames
    software->can_repeat = software->references.count == 1 && options->slices <= 1;

    // x264 logs every cause but this one.
    text_copy(software->complaint, sizeof software->complaint, "out of memory");
    x264_param_t params;
    set_params(&params, software, options);
    software->x264 = x264_encoder_open(&params);
    return software->x264 || fail(error, "x264 cannot make %s: %s",
                                  codec_format_title(options_codec_format(options)).text,
                                  text_trim(software->complaint));
}

static void *create(const struct encoder_options *options, struct error *error)
{
    struct software *software = NEW(struct software);
    if (open_x264(software, options, error))
        return software;
    destroy(software);
    return NULL;
}

// x264 skips a marked macroblock without looking at its pixels.
static void mark_unchanged(struct software *software, const struct region *changed)
{
    memset(software->unchanged, X264_MBINFO_CONSTANT, (size_t)software->columns * software->rows);
    for (int i = 0; i < changed->count; i++) {
        struct rect area = rect_align(changed->rects[i], TILE);
        for (int row = area.y / TILE; row < (area.y + area.height) / TILE; row++)
            memset(&software->unchanged[row * software->columns + area.x / TILE], 0,
                   area.width / TILE);
    }
}

static x264_image_t read_image(struct software *software, const struct encode_job *job)
{
    const struct slot *slot = &software->slots[job->slot];
    const struct slot_layout *layout = &slot->layout;
    struct repack *repack = &software->repack;
    bool repacked = repack->size > 0;
    if (repacked)
        repack_update(repack, slot, job->changed);
    x264_image_t image = {.i_csp = colour_space(&layout->format),
                          .i_plane = repacked ? 3 : layout_planes(layout)};
    for (int i = 0; i < image.i_plane; i++) {
        image.i_stride[i] = repacked ? repack->pitches[i] : layout->pitch;
        image.plane[i] =
            repacked ? repack->planes[i] : slot->host + (size_t)i * layout->rows * layout->pitch;
    }
    return image;
}

static bool encode(void *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    struct software *software = encoder;
    int qp = quantiser_choose(&software->quantiser, job);
    mark_unchanged(software, job->changed);

    x264_picture_t picture, encoded;
    x264_picture_init(&picture);
    picture.i_type = job->keyframe ? X264_TYPE_IDR : X264_TYPE_P;
    picture.i_qpplus1 = x264_qp(&software->slots->layout.format, qp) + 1;
    picture.i_pts = (int64_t)job->number;
    picture.img = read_image(software, job);
    picture.prop.mb_info = job->sharpen ? NULL : software->unchanged;

    x264_nal_t *units = NULL;
    int count = 0, size = x264_encoder_encode(software->x264, &units, &count, &picture, &encoded);
    if (size <= 0)
        return fail(error, "x264_encoder_encode: %s", text_trim(software->complaint));
    quantiser_learn(&software->quantiser, job, qp, size);
    *packet = (struct packet){
        .data = units[0].p_payload,
        .size = size,
        .keyframe = encoded.b_keyframe,
        .sharp = qp <= QP_SHARP,
    };
    renumber(&software->renumberer, packet);
    references_add(&software->references, job->number, packet);
    return true;
}

// x264 would copy the whole picture twice to find that nothing has changed. It need not know of
// this frame, which leaves the decoder with the same reference as before.
static bool repeat(void *encoder, uint64_t number, struct packet *packet)
{
    struct software *software = encoder;
    if (!software->can_repeat)
        return false;
    *packet = renumber_add_repeat(&software->renumberer, software->columns * software->rows);
    references_add(&software->references, number, packet);
    return true;
}

static bool invalidate(void *encoder, uint64_t first)
{
    struct software *software = encoder;
    return references_invalidate(&software->references, first) &&
           x264_encoder_invalidate_reference(software->x264, (int64_t)first) == 0;
}

const struct encoder_type software_x264 = {
    .create = create,
    .destroy = destroy,
    .encode = encode,
    .repeat = repeat,
    .invalidate = invalidate,
};
