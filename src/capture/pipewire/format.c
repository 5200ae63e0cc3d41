#include "capture/pipewire/format.h"

#include <spa/param/video/format-utils.h>

#include "base/limits.h"
#include "capture/pipewire/sync.h"

// Sizes beyond our limit are offered too, so that the user hears of the limit instead of a link
// that fails with no reason.
enum {
    OFFERED_SIZE_MAX = 4 * PICTURE_MAX,
    DAMAGE_RECTS = 32
};

// Headers before PipeWire 1.6 have no names for these transfer functions.
enum {
    TRANSFER_PQ = 14,
    TRANSFER_LAST = 16
};

enum colours {
    COLOURS_8_BIT,
    COLOURS_10_BIT,
    COLOURS_HDR,
    COLOURS_COUNT
};

// For a stream of 8 and of 10 bits, in shared memory and in dmabufs. HDR in shared memory is a last
// resort, because Mutter is reported to fill such buffers with 8-bit pixels.
static const enum colours preferences[2][2][COLOURS_COUNT] = {
    {{COLOURS_8_BIT, COLOURS_10_BIT, COLOURS_HDR}, {COLOURS_8_BIT, COLOURS_10_BIT, COLOURS_HDR}},
    {{COLOURS_10_BIT, COLOURS_8_BIT, COLOURS_HDR}, {COLOURS_HDR, COLOURS_10_BIT, COLOURS_8_BIT}},
};

#define CURSOR_META_SIZE(side)                                              \
    (int)(sizeof(struct spa_meta_cursor) + sizeof(struct spa_meta_bitmap) + \
          4 * (size_t)(side) * (side))

static const uint32_t spa_formats[PIXEL_FORMAT_COUNT] = {
#define X(name, ...) SPA_VIDEO_FORMAT_##name,
    PIXEL_FORMATS(X)
#undef X
};

static void add_modifiers(struct spa_pod_builder *builder, const struct modifiers *modifiers)
{
    struct spa_pod_frame choice;
    spa_pod_builder_prop(builder, SPA_FORMAT_VIDEO_modifier,
                         SPA_POD_PROP_FLAG_MANDATORY | SPA_POD_PROP_FLAG_DONT_FIXATE);
    spa_pod_builder_push_choice(builder, &choice, SPA_CHOICE_Enum, 0);
    spa_pod_builder_long(builder, (int64_t)modifiers->values[0]); // the default comes first
    for (int i = 0; i < modifiers->count; i++)
        spa_pod_builder_long(builder, (int64_t)modifiers->values[i]);
    spa_pod_builder_pop(builder, &choice);
}

// A property that only one side names is copied into the agreed format. So PQ is mandatory, or a
// desktop that says nothing of its colours would seem to have agreed to it.
static void add_hdr(struct spa_pod_builder *builder)
{
    spa_pod_builder_prop(builder, SPA_FORMAT_VIDEO_transferFunction, SPA_POD_PROP_FLAG_MANDATORY);
    spa_pod_builder_id(builder, TRANSFER_PQ);
    spa_pod_builder_add(builder, SPA_FORMAT_VIDEO_colorPrimaries,
                        SPA_POD_Id(SPA_VIDEO_COLOR_PRIMARIES_BT2020), 0);
}

static void add_all_but_hdr(struct spa_pod_builder *builder)
{
    struct spa_pod_frame choice;
    spa_pod_builder_prop(builder, SPA_FORMAT_VIDEO_transferFunction, 0);
    spa_pod_builder_push_choice(builder, &choice, SPA_CHOICE_Enum, 0);
    spa_pod_builder_id(builder, SPA_VIDEO_TRANSFER_UNKNOWN);
    for (uint32_t transfer = 0; transfer <= TRANSFER_LAST; transfer++) {
        if (transfer != TRANSFER_PQ)
            spa_pod_builder_id(builder, transfer);
    }
    spa_pod_builder_pop(builder, &choice);
}

static void add_size(struct spa_pod_builder *builder, const struct format_offer *offer)
{
    struct spa_rectangle size = {1920, 1080}, least = {1, 1},
                         most = {OFFERED_SIZE_MAX, OFFERED_SIZE_MAX};
    if (offer->mode.width)
        size = SPA_RECTANGLE(offer->mode.width, offer->mode.height);
    if (offer->dictated)
        spa_pod_builder_add(builder, SPA_FORMAT_VIDEO_size, SPA_POD_Rectangle(&size), 0);
    else
        spa_pod_builder_add(builder, SPA_FORMAT_VIDEO_size,
                            SPA_POD_CHOICE_RANGE_Rectangle(&size, &least, &most), 0);
}

// A desktop that is held to a rate keeps it unevenly, so we take all that it has and choose.
//
// A highest rate of 0 means none. Mutter obeys that, but offers no less than 1. PipeWire before 1.6
// settles two such ranges on 0, and later versions go on to the next format.
static void add_rates(struct spa_pod_builder *builder, const struct format_offer *offer)
{
    struct spa_fraction none = {0, 1}, any = {10 * FPS_MAX, 1};
    struct spa_fraction most = offer->dictated ? offer->mode.rate : offer->uncapped ? none : any;
    struct spa_fraction least = offer->dictated ? most : none;
    spa_pod_builder_add(builder, SPA_FORMAT_VIDEO_framerate,
                        SPA_POD_CHOICE_RANGE_Fraction(&offer->mode.rate, &none, &any),
                        SPA_FORMAT_VIDEO_maxFramerate,
                        SPA_POD_CHOICE_RANGE_Fraction(&most, &least, &most), 0);
}

static const struct spa_pod *build_format(struct spa_pod_builder *builder, enum pixel_format format,
                                          enum colours colours, const struct format_offer *offer,
                                          const struct modifiers *modifiers)
{
    struct spa_pod_frame object;
    spa_pod_builder_push_object(builder, &object, SPA_TYPE_OBJECT_Format, SPA_PARAM_EnumFormat);
    spa_pod_builder_add(builder, SPA_FORMAT_mediaType, SPA_POD_Id(SPA_MEDIA_TYPE_video),
                        SPA_FORMAT_mediaSubtype, SPA_POD_Id(SPA_MEDIA_SUBTYPE_raw),
                        SPA_FORMAT_VIDEO_format, SPA_POD_Id(spa_formats[format]), 0);
    if (modifiers)
        add_modifiers(builder, modifiers);
    if (colours == COLOURS_HDR)
        add_hdr(builder);
    else if (colours == COLOURS_10_BIT)
        add_all_but_hdr(builder);
    add_size(builder, offer);
    add_rates(builder, offer);
    return spa_pod_builder_pop(builder, &object);
}

// In dmabufs, or else in shared memory.
static int build_formats(struct spa_pod_builder *builder, const struct spa_pod **params,
                         const struct format_offer *offer, bool dmabuf)
{
    struct format_offer capped = *offer;
    capped.uncapped = false;
    int count = 0;
    for (int rank = 0; rank < COLOURS_COUNT; rank++) {
        enum colours colours = preferences[offer->deep][dmabuf][rank];
        for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
            const struct modifiers *modifiers = dmabuf ? &offer->dmabufs->formats[format] : NULL;
            if ((pixel_formats[format].bits == 8) != (colours == COLOURS_8_BIT) ||
                (modifiers && !modifiers->count))
                continue;
            if (offer->uncapped)
                params[count++] = build_format(builder, format, colours, offer, modifiers);
            params[count++] = build_format(builder, format, colours, &capped, modifiers);
        }
    }
    return count;
}

int format_build_offer(struct spa_pod_builder *builder, const struct spa_pod **params,
                       const struct format_offer *offer)
{
    int count = build_formats(builder, params, offer, true);
    return count + build_formats(builder, params + count, offer, false);
}

static const struct spa_pod *build_buffers(struct spa_pod_builder *builder, bool dmabuf,
                                           UNUSED bool explicit_sync)
{
    int types = dmabuf ? 1 << SPA_DATA_DmaBuf : 1 << SPA_DATA_MemFd | 1 << SPA_DATA_MemPtr;
    struct spa_pod_frame object;
    spa_pod_builder_push_object(builder, &object, SPA_TYPE_OBJECT_ParamBuffers, SPA_PARAM_Buffers);
    // PipeWire loses a frame after a consumer has held the whole pool, so ask for a deep one.
    spa_pod_builder_add(builder, SPA_PARAM_BUFFERS_buffers, SPA_POD_CHOICE_RANGE_Int(8, 1, 32),
                        SPA_PARAM_BUFFERS_dataType, SPA_POD_CHOICE_FLAGS_Int(types), 0);
#if HAVE_EXPLICIT_SYNC
    if (explicit_sync) {
        spa_pod_builder_prop(builder, SPA_PARAM_BUFFERS_metaType, SPA_POD_PROP_FLAG_MANDATORY);
        spa_pod_builder_int(builder, 1 << SPA_META_SyncTimeline);
    }
#endif
    return spa_pod_builder_pop(builder, &object);
}

static const struct spa_pod *build_meta(struct spa_pod_builder *builder, uint32_t type, int usual,
                                        int least, int most)
{
    return spa_pod_builder_add_object(builder, SPA_TYPE_OBJECT_ParamMeta, SPA_PARAM_Meta,
                                      SPA_PARAM_META_type, SPA_POD_Id(type), SPA_PARAM_META_size,
                                      SPA_POD_CHOICE_RANGE_Int(usual, least, most));
}

static const struct spa_pod *build_fixed_meta(struct spa_pod_builder *builder, uint32_t type,
                                              int size)
{
    return build_meta(builder, type, size, size, size);
}

int format_build_buffers(struct spa_pod_builder *builder, const struct spa_pod **params,
                         const struct stream_format *format, bool cursor, UNUSED bool explicit_sync)
{
    const int region = sizeof(struct spa_meta_region);
    int count = 0;
#if HAVE_EXPLICIT_SYNC
    if (explicit_sync) {
        params[count++] = build_buffers(builder, true, true);
        params[count++] =
            build_fixed_meta(builder, SPA_META_SyncTimeline, sizeof(struct spa_meta_sync_timeline));
    }
#endif
    params[count++] = build_buffers(builder, format->dmabuf, false);
    params[count++] = build_fixed_meta(builder, SPA_META_Header, sizeof(struct spa_meta_header));
    params[count++] = build_fixed_meta(builder, SPA_META_VideoCrop, region);
    params[count++] =
        build_fixed_meta(builder, SPA_META_VideoTransform, sizeof(struct spa_meta_videotransform));
    params[count++] =
        build_meta(builder, SPA_META_VideoDamage, DAMAGE_RECTS * region, region, 1024 * region);
    // A range, because Mutter offers one size and silently sends no cursor if that is refused.
    if (cursor)
        params[count++] = build_meta(builder, SPA_META_Cursor, CURSOR_META_SIZE(256),
                                     CURSOR_META_SIZE(1), CURSOR_META_SIZE(CURSOR_MAX));
    return count;
}

// The values of a property that is one value or a choice of them. NULL when it is absent.
static const void *values_of(const struct spa_pod *param, uint32_t key, uint32_t type,
                             uint32_t size, uint32_t *count)
{
    const struct spa_pod_prop *property = spa_pod_find_prop(param, NULL, key);
    uint32_t choice = 0;
    const struct spa_pod *values =
        property ? spa_pod_get_values(&property->value, count, &choice) : NULL;
    if (values && values->type == type && values->size == size && *count > 0)
        return SPA_POD_BODY_CONST(values);
    *count = 0;
    return NULL;
}

static int format_from_spa(uint32_t spa_format)
{
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        if (spa_formats[format] == spa_format)
            return format;
    }
    return -1;
}

void format_collect_dmabufs(const struct spa_pod *param, struct dmabuf_kinds *kinds)
{
    uint32_t format_count = 0, modifier_count = 0;
    const uint32_t *formats =
        values_of(param, SPA_FORMAT_VIDEO_format, SPA_TYPE_Id, 4, &format_count);
    const uint64_t *modifiers =
        values_of(param, SPA_FORMAT_VIDEO_modifier, SPA_TYPE_Long, 8, &modifier_count);
    for (uint32_t i = 0; i < format_count; i++) {
        int format = format_from_spa(formats[i]);
        for (uint32_t j = 0; format >= 0 && j < modifier_count; j++)
            modifiers_add(&kinds->formats[format], modifiers[j]);
    }
}

const struct spa_rectangle *format_size_in_range(const struct spa_pod *param)
{
    uint32_t count = 0;
    const struct spa_rectangle *sizes =
        values_of(param, SPA_FORMAT_VIDEO_size, SPA_TYPE_Rectangle, sizeof *sizes, &count);
    return count >= 3 && sizes[1].width < sizes[2].width ? sizes : NULL; // the default comes first
}

bool format_parse(const struct spa_pod *param, struct stream_format *format)
{
    uint32_t count = 0;
    const uint32_t *id = values_of(param, SPA_FORMAT_VIDEO_format, SPA_TYPE_Id, 4, &count);
    const struct spa_rectangle *size =
        values_of(param, SPA_FORMAT_VIDEO_size, SPA_TYPE_Rectangle, sizeof *size, &count);
    const uint64_t *modifier =
        values_of(param, SPA_FORMAT_VIDEO_modifier, SPA_TYPE_Long, 8, &count);
    const uint32_t *transfer =
        values_of(param, SPA_FORMAT_VIDEO_transferFunction, SPA_TYPE_Id, 4, &count);
    if (!id || format_from_spa(*id) < 0 || !size || size->width - 1 >= OFFERED_SIZE_MAX ||
        size->height - 1 >= OFFERED_SIZE_MAX)
        return false;
    *format =
        (struct stream_format){format_from_spa(*id),
                               (int)size->width,
                               (int)size->height,
                               modifier != NULL,
                               modifier ? *modifier : 0,
                               transfer && *transfer == TRANSFER_PQ ? MATRIX_BT2020 : MATRIX_BT709};
    return true;
}
