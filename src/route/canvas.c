#include "route/canvas.h"

#include "picture/colour.h"
#include "picture/pq.h"

bool canvas_init(struct canvas *canvas, struct route *route, enum slot_memory memory,
                 struct error *error)
{
    struct slot_format format = canvas->options.format, patch = format;
    patch.width = align_up(min_int(format.width, CURSOR_MAX + TILE), TILE);
    patch.height = align_up(min_int(format.height, CURSOR_MAX + TILE), TILE);
    canvas->patch = slot_layout_for(patch, SLOT_HOST);

    struct slot_set *set = canvas->job.set = allocate(route->type->set_size);
    struct slot_layout layout = slot_layout_for(format, memory);
    if (!route->type->allocate_set(route, set, &layout, 2 * layout_size(&canvas->patch), error))
        return false;
    canvas->job.params = (struct paint_params){
        .depth = format.depth,
        .full_chroma = format.full_chroma,
        .width = format.width,
        .height = format.height,
        .pitch = set->slots[0].layout.pitch,
        .rows = layout.rows,
        .patch_pitch = canvas->patch.pitch,
        .patch_rows = canvas->patch.rows,
    };
    colour_set_weights(&canvas->job.params, &format);
    return true;
}

void canvas_finish(struct canvas *canvas, struct route *route)
{
    route->type->free_set(route, canvas->job.set);
    free(canvas->job.set);
    sprite_finish(&canvas->sprite);
}

// The whole tiles that `area` of the stream touches, as far as the slots reach.
static struct rect tiles_of(const struct canvas *canvas, struct rect area)
{
    const struct paint_params *params = &canvas->job.params;
    struct rect slot = {0, 0, align_up(params->width, TILE), params->rows};
    return rect_intersect(rect_align(area, TILE), slot);
}

void canvas_take_source(struct canvas *canvas, const struct frame *frame, enum pixel_format format,
                        const struct region *fresh, bool from_buffer)
{
    struct paint_params *params = &canvas->job.params;
    struct view view = view_of(frame, params->width, params->height);
    if (!canvas->has_picture || canvas->source_format != format ||
        memcmp(&view, &canvas->view, sizeof view) != 0) {
        canvas->has_picture = true;
        canvas->view = view;
        canvas->source_format = format;
        canvas->sprite_valid = false;
        region_add(&canvas->changed,
                   tiles_of(canvas, (struct rect){0, 0, view.width, view.height}));
    }
    for (int i = 0; i < fresh->count; i++) {
        struct rect area = fresh->rects[i];
        area.x += frame->crop.x;
        area.y += frame->crop.y;
        region_add(&canvas->changed, tiles_of(canvas, view_damage(&view, area)));
    }

    params->task = !canvas->changed.count ? PAINT_FROM_SLOT
                   : from_buffer          ? PAINT_FROM_BUFFER
                                          : PAINT_FROM_MIRROR;
    paint_set_source(params, format, frame->crop);
    params->content = view.content;
    params->source = view.source;
    if (params->task == PAINT_FROM_MIRROR) {
        params->source.origin_x -= frame->crop.x;
        params->source.origin_y -= frame->crop.y;
    }
}

void canvas_take_cursor(struct canvas *canvas, const struct cursor *cursor)
{
    struct paint_params *params = &canvas->job.params;
    if (!cursor || !canvas->options.cursor) {
        params->saved_before = params->saved_now;
        return;
    }
    struct rect place = cursor->visible ? sprite_place(cursor, &canvas->view) : (struct rect){0};
    bool reshaped =
        cursor->visible && !(canvas->sprite_valid && canvas->sprite_shape == cursor->shape);
    if (reshaped) {
        sprite_draw(&canvas->sprite, cursor, &canvas->view);
        if (canvas->options.format.matrix == MATRIX_BT2020)
            pq_from_srgb(canvas->sprite.pixels, sprite_size(&canvas->sprite) / PIXEL_BYTES);
        canvas->sprite_shape = cursor->shape;
        canvas->sprite_valid = canvas->sprite_unsent = true;
    }

    params->saved_before = params->saved_now;
    params->saved_now = tiles_of(canvas, rect_intersect(place, params->content));
    if (reshaped || !rect_equal(place, params->cursor)) {
        region_add(&canvas->changed, params->saved_before);
        region_add(&canvas->changed, params->saved_now);
    }
    params->cursor = place;
}

bool canvas_plan(struct canvas *canvas, struct route *route, struct error *error)
{
    struct paint_job *job = &canvas->job;
    struct paint_params *params = &job->params;
    if (canvas->sprite_unsent && !route->type->set_sprite(route, job->set, &canvas->sprite, error))
        return false;
    canvas->sprite_unsent = false;

    job->previous = job->target;
    job->target = canvas->options.claim(canvas->options.data);
    for (int i = 0; i < SLOT_COUNT; i++)
        region_merge(&canvas->stale[i], &canvas->changed);

    // The cursor's tiles are painted every time, because that is what fills the patch.
    struct region *areas = &canvas->stale[job->target];
    region_add(areas, params->saved_now);
    memcpy(params->areas, areas->rects, sizeof params->areas);
    params->area_count = areas->count;
    areas->count = 0;

    params->patch_row_before = params->patch_row_now;
    params->patch_row_now = params->patch_row_before ? 0 : layout_total_rows(&canvas->patch);
    return true;
}

void canvas_publish(struct canvas *canvas)
{
    canvas->options.publish(canvas->options.data, canvas->job.target, &canvas->changed);
    canvas->changed.count = 0;
}
