#include "route/canvas.h"

#include "base/clock.h"
#include "base/io.h"
#include "picture/colour.h"
#include "picture/fence.h"
#include "picture/pq.h"
#include "route/changes.h"

#define GPU_TIMEOUT (2 * SECOND)
// Drivers compile shaders when they first run.
#define FIRST_GPU_TIMEOUT (50 * SECOND)

struct canvas {
    struct route *route;
    enum slot_memory memory;
    struct buffer *imported;

    bool has_picture;
    struct view view;
    enum pixel_format format;
    struct change_finder finder;

    struct sprite sprite;
    uint64_t sprite_shape;
    bool sprite_valid, sprite_unsent;

    struct slot_layout patch;
    struct region changed;           // by the last update
    struct region stale[SLOT_COUNT]; // since each slot was painted
    struct paint_job job;            // the last one, on which the next is built
    bool warm;
};

struct canvas *canvas_create(const struct route_type *type, const struct route_options *options,
                             struct error *error)
{
    struct route *route = type->create(options, error);
    if (!route)
        return NULL;
    route->type = type;
    struct canvas *canvas = NEW(struct canvas);
    canvas->route = route;
    canvas->memory = options->memory;
    return canvas;
}

void canvas_destroy(struct canvas *canvas)
{
    if (!canvas)
        return;
    while (canvas->imported)
        canvas_forget(canvas, canvas->imported);
    canvas->route->type->destroy(canvas->route);
    change_finder_finish(&canvas->finder);
    sprite_finish(&canvas->sprite);
    free(canvas);
}

const struct route *canvas_route(const struct canvas *canvas)
{
    return canvas->route;
}

bool canvas_resize(struct canvas *canvas, struct slot_format format, struct error *error)
{
    struct slot_format patch = format;
    patch.width = align_up(min_int(format.width, CURSOR_MAX + TILE), TILE);
    patch.height = align_up(min_int(format.height, CURSOR_MAX + TILE), TILE);
    canvas->patch = slot_layout_for(patch, SLOT_HOST);
    canvas->has_picture = canvas->warm = false;
    memset(canvas->stale, 0, sizeof canvas->stale);

    struct route *route = canvas->route;
    struct slot_layout layout = slot_layout_for(format, canvas->memory);
    if (!route->type->allocate(route, &layout, 2 * layout_size(&canvas->patch), error))
        return false;

    canvas->job = (struct paint_job){0};
    canvas->job.params = (struct paint_params){
        .depth = format.depth,
        .full_chroma = format.full_chroma,
        .width = format.width,
        .height = format.height,
        .pitch = route->slots[0].layout.pitch,
        .rows = layout.rows,
        .patch_pitch = canvas->patch.pitch,
        .patch_rows = canvas->patch.rows,
    };
    colour_set_weights(&canvas->job.params, &format);
    return true;
}

bool canvas_import(struct canvas *canvas, struct buffer *buffer, struct error *error)
{
    struct route *route = canvas->route;
    if (buffer->import || !route->type->import)
        return true;
    buffer->import = allocate(route->type->import_size);
    buffer->next_imported = canvas->imported;
    canvas->imported = buffer;
    if (route->type->import(route, buffer->import, buffer, error))
        return true;
    canvas_forget(canvas, buffer);
    return false;
}

void canvas_forget(struct canvas *canvas, struct buffer *buffer)
{
    for (struct buffer **link = &canvas->imported; *link; link = &(*link)->next_imported) {
        if (*link == buffer) {
            *link = buffer->next_imported;
            canvas->route->type->forget(canvas->route, buffer->import);
            free(buffer->import);
            buffer->import = NULL;
            return;
        }
    }
}

// The whole tiles that `area` of the stream touches, as far as the slots reach.
static struct rect tiles_of(const struct canvas *canvas, struct rect area)
{
    const struct paint_params *params = &canvas->job.params;
    struct rect slot = {0, 0, align_up(params->width, TILE), params->rows};
    return rect_intersect(rect_align(area, TILE), slot);
}

static void start_over(struct canvas *canvas, const struct frame *frame, const struct view *view)
{
    canvas->has_picture = true;
    canvas->view = *view;
    canvas->format = frame->buffer->format;
    canvas->sprite_valid = false;
    change_finder_reset(&canvas->finder);

    struct paint_params *params = &canvas->job.params;
    const struct pixel_format_info *format = &pixel_formats[canvas->format];
    params->source = view->source;
    params->content = view->content;
    params->source_bits = format->bits;
    params->red_shift = format->red_shift;
    params->green_shift = format->green_shift;
    params->blue_shift = format->blue_shift;
    region_add(&canvas->changed, tiles_of(canvas, (struct rect){0, 0, view->width, view->height}));
}

static void take_frame(struct canvas *canvas, const struct frame *frame, const struct view *view)
{
    bool continues = canvas->has_picture && canvas->format == frame->buffer->format &&
                     memcmp(view, &canvas->view, sizeof *view) == 0;
    if (!continues)
        start_over(canvas, frame, view);

    struct region *fresh = &canvas->job.fresh;
    bool told = continues && frame->damage_known;
    *fresh = told ? frame->damage : (struct region){1, {frame->crop}};
    if (canvas->route->type->wants_exact_damage)
        change_finder_narrow(&canvas->finder, frame, fresh);
    for (int i = 0; i < fresh->count; i++)
        region_add(&canvas->changed, tiles_of(canvas, view_damage(view, fresh->rects[i])));
}

static void take_cursor(struct canvas *canvas, const struct cursor *cursor)
{
    struct paint_params *params = &canvas->job.params;
    struct rect place = cursor->visible ? sprite_place(cursor, &canvas->view) : (struct rect){0};
    bool reshaped =
        cursor->visible && !(canvas->sprite_valid && canvas->sprite_shape == cursor->shape);
    if (reshaped) {
        sprite_draw(&canvas->sprite, cursor, &canvas->view);
        if (canvas->route->slots->layout.format.matrix == MATRIX_BT2020)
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

const struct region *canvas_update(struct canvas *canvas, const struct frame *frame,
                                   const struct view *view, const struct cursor *cursor)
{
    canvas->changed.count = 0;
    if (frame)
        take_frame(canvas, frame, view);
    // A frame that changes nothing is not read: its cursor moves as it would without it.
    canvas->job.frame = canvas->changed.count ? frame : NULL;
    if (canvas->has_picture)
        take_cursor(canvas, cursor);
    return &canvas->changed;
}

static void plan(struct canvas *canvas, int slot)
{
    struct paint_job *job = &canvas->job;
    struct paint_params *params = &job->params;
    job->previous = job->target;
    job->target = slot;
    for (int i = 0; i < SLOT_COUNT; i++)
        region_merge(&canvas->stale[i], &canvas->changed);

    // The cursor's tiles are painted every time, because that is what fills the patch.
    struct region *areas = &canvas->stale[slot];
    region_add(areas, params->saved_now);
    memcpy(params->areas, areas->rects, sizeof params->areas);
    params->area_count = areas->count;
    areas->count = 0;

    params->from_source = job->frame != NULL;
    params->patch_row_before = params->patch_row_now;
    params->patch_row_now = params->patch_row_before ? 0 : layout_total_rows(&canvas->patch);
}

bool canvas_paint(struct canvas *canvas, int slot, struct error *error)
{
    struct route *route = canvas->route;
    struct paint_job *job = &canvas->job;
    plan(canvas, slot);

    job->fence = job->frame ? job->frame->fence : -1;
    if (job->fence >= 0 && wait_readable(job->fence, 0))
        job->fence = -1;
    if (!route->waits_for_fences) {
        if (!fence_wait(job->fence, error))
            return false;
        job->fence = -1;
    }

    if (canvas->sprite_unsent && !route->type->set_sprite(route, &canvas->sprite, error))
        return false;
    canvas->sprite_unsent = false;
    return route->type->paint(route, job, error);
}

bool canvas_finish(struct canvas *canvas, struct error *error)
{
    struct route *route = canvas->route;
    int64_t timeout = canvas->warm ? GPU_TIMEOUT : FIRST_GPU_TIMEOUT;
    canvas->warm = true;
    // The fence comes first, so that a late desktop is not taken for a hung GPU.
    return fence_wait(canvas->job.fence, error) &&
           (!route->type->finish || route->type->finish(route, &canvas->job, timeout, error));
}
