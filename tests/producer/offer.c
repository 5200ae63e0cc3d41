#include "offer.h"

#include <spa/param/video/format-utils.h>
#include <string.h>

#include "fail.h"
#include "sync.h"

// SPA_VIDEO_TRANSFER_SMPTE2084, from PipeWire 1.6 on.
#define TRANSFER_PQ (SPA_VIDEO_TRANSFER_ADOBERGB + 2)

static const struct memory *find_memory(const char *name)
{
    static const struct memory *const memories[] = {&memfd_memory, &memptr_memory, &udmabuf_memory,
                                                    &unimportable_memory, &tiled_memory};
    for (size_t i = 0; i < SPA_N_ELEMENTS(memories); i++)
        if (strcmp(memories[i]->name, name) == 0)
            return memories[i];
    fail("no memory is called %s", name);
}

static struct layout read_layout(struct request *request)
{
    int64_t size[2];
    if (!request_tuple(request, "size", size, 2) || size[0] < 1 || size[1] < 1)
        fail("an offer needs a size");
    struct layout layout = {
        .format = pixel_format_find(request_text(request, "format", "BGRx")),
        .width = size[0],
        .height = size[1],
        .stride = request_integer(request, "stride", size[0] * 4),
        .offset = request_integer(request, "offset", 0),
        .mapoffset = request_integer(request, "mapoffset", 0),
        .maxsize = request_integer(request, "maxsize", 0),
        .hollow = request_integer(request, "hollow", false),
        .unsealed = request_integer(request, "unsealed", false),
    };
    if (layout.stride < size[0] * 4)
        fail("the stride is shorter than a row");
    return layout;
}

void offer_read(struct offer *offer, struct request *request)
{
    *offer = (struct offer){
        .memory = find_memory(request_text(request, "memory", "memfd")),
        .layout = read_layout(request),
        .shared_too = request_integer(request, "shared_too", true),
        .explicit_sync = request_integer(request, "explicit_sync", false),
        .follows = request_integer(request, "follows", false),
        .buffers = request_integer(request, "buffers", MAX_BUFFERS),
        .framerate = request_integer(request, "framerate", 0),
        .cursor_size = request_integer(request, "cursor_meta", 384),
        .hdr = request_integer(request, "hdr", false),
        .header = request_integer(request, "header_meta", true),
        .damage = request_integer(request, "damage_meta", true),
        .crop = request_integer(request, "crop_meta", true),
        .transform = request_integer(request, "transform_meta", true),
    };
    if (offer->buffers < 2 || offer->buffers > MAX_BUFFERS)
        fail("a pool has 2 to %d buffers", MAX_BUFFERS);
    if (offer->explicit_sync && !HAVE_EXPLICIT_SYNC)
        fail("explicit sync needs the headers of PipeWire 1.2");
    if (offer->memory->list_modifiers)
        offer->modifier_count = offer->memory->list_modifiers(&offer->layout, offer->modifiers);
}

static void begin(struct params *params)
{
    params->count = 0;
    spa_pod_builder_init(&params->builder, params->storage, sizeof(params->storage));
}

static void add_modifiers(struct spa_pod_builder *builder, const uint64_t *modifiers, size_t count,
                          uint32_t flags)
{
    struct spa_pod_frame choice;
    spa_pod_builder_prop(builder, SPA_FORMAT_VIDEO_modifier, SPA_POD_PROP_FLAG_MANDATORY | flags);
    spa_pod_builder_push_choice(builder, &choice, SPA_CHOICE_Enum, 0);
    spa_pod_builder_long(builder, (int64_t)modifiers[0]); // The default precedes the list.
    for (size_t i = 0; i < count; i++)
        spa_pod_builder_long(builder, (int64_t)modifiers[i]);
    spa_pod_builder_pop(builder, &choice);
}

static void add_format(struct params *params, const struct offer *offer, const uint64_t *modifiers,
                       size_t count, uint32_t flags)
{
    struct spa_pod_builder *builder = &params->builder;
    struct spa_rectangle size = {offer->layout.width, offer->layout.height};
    struct spa_fraction rate = {offer->framerate, 1}, slowest = {1, 1}, fastest = {1000, 1};
    struct spa_pod_frame object;
    spa_pod_builder_push_object(builder, &object, SPA_TYPE_OBJECT_Format, SPA_PARAM_EnumFormat);
    spa_pod_builder_add(builder, SPA_FORMAT_mediaType, SPA_POD_Id(SPA_MEDIA_TYPE_video),
                        SPA_FORMAT_mediaSubtype, SPA_POD_Id(SPA_MEDIA_SUBTYPE_raw),
                        SPA_FORMAT_VIDEO_format, SPA_POD_Id(offer->layout.format->spa), 0);
    if (count)
        add_modifiers(builder, modifiers, count, flags);
    if (offer->hdr)
        spa_pod_builder_add(builder, SPA_FORMAT_VIDEO_transferFunction, SPA_POD_Id(TRANSFER_PQ),
                            SPA_FORMAT_VIDEO_colorPrimaries,
                            SPA_POD_Id(SPA_VIDEO_COLOR_PRIMARIES_BT2020), 0);
    spa_pod_builder_add(builder, SPA_FORMAT_VIDEO_size, SPA_POD_Rectangle(&size),
                        SPA_FORMAT_VIDEO_framerate, SPA_POD_Fraction(&rate),
                        SPA_FORMAT_VIDEO_maxFramerate,
                        SPA_POD_CHOICE_RANGE_Fraction(&fastest, &slowest, &fastest), 0);
    params->pods[params->count++] = spa_pod_builder_pop(builder, &object);
}

void offer_formats(const struct offer *offer, const uint64_t *fixed, struct params *params)
{
    begin(params);
    if (fixed)
        add_format(params, offer, fixed, 1, 0);
    if (offer->modifier_count)
        add_format(params, offer, offer->modifiers, offer->modifier_count,
                   SPA_POD_PROP_FLAG_DONT_FIXATE);
    if (!offer->modifier_count || offer->shared_too)
        add_format(params, offer, NULL, 0, 0);
}

static void add_meta(struct params *params, enum spa_meta_type type, int least, int most)
{
    struct spa_pod_builder *builder = &params->builder;
    struct spa_pod_frame object;
    spa_pod_builder_push_object(builder, &object, SPA_TYPE_OBJECT_ParamMeta, SPA_PARAM_Meta);
    spa_pod_builder_add(builder, SPA_PARAM_META_type, SPA_POD_Id(type), 0);
    if (least == most)
        spa_pod_builder_add(builder, SPA_PARAM_META_size, SPA_POD_Int(most), 0);
    else
        spa_pod_builder_add(builder, SPA_PARAM_META_size,
                            SPA_POD_CHOICE_RANGE_Int(most, least, most), 0);
    params->pods[params->count++] = spa_pod_builder_pop(builder, &object);
}

static void add_fixed_meta(struct params *params, enum spa_meta_type type, int size)
{
    add_meta(params, type, size, size);
}

static void add_pool(struct params *params, const struct offer *offer, const struct memory *memory,
                     bool timelines)
{
    struct spa_pod_builder *builder = &params->builder;
    struct spa_pod_frame object;
    spa_pod_builder_push_object(builder, &object, SPA_TYPE_OBJECT_ParamBuffers, SPA_PARAM_Buffers);
    spa_pod_builder_add(builder, SPA_PARAM_BUFFERS_buffers, SPA_POD_Int(offer->buffers), 0);
    spa_pod_builder_add(builder, SPA_PARAM_BUFFERS_blocks, SPA_POD_Int(timelines ? 3 : 1), 0);
    spa_pod_builder_add(builder, SPA_PARAM_BUFFERS_size, SPA_POD_Int(layout_size(&offer->layout)),
                        0);
    spa_pod_builder_add(builder, SPA_PARAM_BUFFERS_stride, SPA_POD_Int(offer->layout.stride), 0);
    spa_pod_builder_add(builder, SPA_PARAM_BUFFERS_dataType,
                        SPA_POD_CHOICE_FLAGS_Int(1 << memory->type), 0);
#if HAVE_EXPLICIT_SYNC
    if (timelines) {
        spa_pod_builder_prop(builder, SPA_PARAM_BUFFERS_metaType, SPA_POD_PROP_FLAG_MANDATORY);
        spa_pod_builder_int(builder, 1 << SPA_META_SyncTimeline);
    }
#endif
    params->pods[params->count++] = spa_pod_builder_pop(builder, &object);
}

void offer_buffers(const struct offer *offer, const struct memory *memory, struct params *params)
{
    const int region = sizeof(struct spa_meta_region);
    begin(params);
#if HAVE_EXPLICIT_SYNC
    if (offer->explicit_sync && memory->type == SPA_DATA_DmaBuf) {
        add_pool(params, offer, memory, true);
        add_fixed_meta(params, SPA_META_SyncTimeline, sizeof(struct spa_meta_sync_timeline));
    }
#endif
    add_pool(params, offer, memory, false);
    if (offer->header)
        add_fixed_meta(params, SPA_META_Header, sizeof(struct spa_meta_header));
    if (offer->crop)
        add_fixed_meta(params, SPA_META_VideoCrop, region);
    if (offer->transform)
        add_fixed_meta(params, SPA_META_VideoTransform, sizeof(struct spa_meta_videotransform));
    if (offer->damage)
        add_meta(params, SPA_META_VideoDamage, region, region * MAX_DAMAGE);
    // One size only, as Mutter offers it: a consumer that insists on another gets no cursor.
    if (offer->cursor_size)
        add_fixed_meta(params, SPA_META_Cursor,
                       sizeof(struct spa_meta_cursor) + sizeof(struct spa_meta_bitmap) +
                           offer->cursor_size * offer->cursor_size * 4);
}

uint64_t offer_choose_modifier(const struct offer *offer, const struct spa_pod_prop *property)
{
    uint32_t count, choice;
    const struct spa_pod *values = spa_pod_get_values(&property->value, &count, &choice);
    const uint64_t *left = SPA_POD_BODY_CONST(values);
    if (values->type != SPA_TYPE_Long)
        fail("the modifiers are not 64-bit integers");
    for (size_t ours = 0; ours < offer->modifier_count; ours++)
        for (uint32_t i = 0; i < count; i++)
            if (left[i] == offer->modifiers[ours])
                return left[i];
    fail("the negotiated format has none of our modifiers");
}
