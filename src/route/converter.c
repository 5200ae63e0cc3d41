#include "route/converter.h"

#include "base/io.h"
#include "picture/fence.h"

#define GPU_TIMEOUT (2 * SECOND)
// Drivers compile shaders when they first run, and some again for another kind of image.
#define FIRST_GPU_TIMEOUT (50 * SECOND)

// A frame with a hint is compared in full if none has been for this long.
#define CHECK_INTERVAL (75 * MILLISECOND)
// When no such frame follows, the buffer is read again after this. It has gone back by then, since
// a desktop may have only two, and the desktop could be drawing the next frame in it. So what is
// found there is painted only if no frame arrives meanwhile.
#define RECHECK_DELAY (70 * MILLISECOND)
#define CONFIRM_DELAY (20 * MILLISECOND)

// While most of the picture keeps changing, as in a film, the mirror is not worth keeping up. Runs
// of frames are then painted straight from the buffer, with a comparison between the runs.
enum {
    BUSY_PERCENT = 75,
    BUSY_FRAMES = 8,
    DIRECT_FRAMES = 30
};

struct converter {
    struct route *route;
    enum slot_memory memory;
    struct buffer *imported;
    struct canvas *canvases;
    bool warm[2];    // a pass has run that reads no buffer; one that does
    bool has_failed; // in converter_forget, which cannot say so
    struct error failure;

    struct frame newest; // its buffer is NULL once that has been forgotten
    enum pixel_format format;
    enum colour_matrix matrix;
    enum {
        MIRROR_EMPTY,
        MIRROR_BEHIND, // the canvases were painted from the buffer
        MIRROR_REREAD, // from a buffer that had gone back, so it may be ahead of the canvases
        MIRROR_EXACT,  // what the canvases show
    } mirror;
    uint32_t *changed_tiles;
    int busy_frames, direct_frames;

    bool hints_are_wrong;     // one has missed something, and none is believed again
    bool unchecked;           // only a hint has been read since `checked`
    bool unfenced;            // the desktop may still have been drawing the newest frame
    int64_t arrived, checked; // the newest frame, and the last one that was read in full
    int64_t deadline;
    struct region found; // by a recheck, and not painted yet
};

struct converter *converter_create(const struct route_type *type,
                                   const struct route_options *options, struct error *error)
{
    struct route *route = type->create(options, error);
    if (!route)
        return NULL;
    route->type = type;
    struct converter *converter = NEW(struct converter);
    *converter = (struct converter){.route = route, .memory = options->memory, .deadline = NEVER};
    return converter;
}

void converter_destroy(struct converter *converter)
{
    if (!converter)
        return;
    converter_clear(converter);
    while (converter->imported)
        converter_forget(converter, converter->imported);
    converter->route->type->destroy(converter->route);
    free(converter->changed_tiles);
    free(converter);
}

const struct route *converter_route(const struct converter *converter)
{
    return converter->route;
}

struct canvas *canvas_create(struct converter *converter, const struct canvas_options *options,
                             struct error *error)
{
    struct canvas *canvas = NEW(struct canvas);
    *canvas =
        (struct canvas){.options = *options, .next = converter->canvases, .converter = converter};
    converter->canvases = canvas;
    converter->warm[0] = converter->warm[1] = false;
    if (canvas_init(canvas, converter->route, converter->memory, error))
        return canvas;
    canvas_destroy(canvas);
    return NULL;
}

void canvas_destroy(struct canvas *canvas)
{
    if (!canvas)
        return;
    struct canvas **link = &canvas->converter->canvases;
    while (*link != canvas)
        link = &(*link)->next;
    *link = canvas->next;
    canvas_finish(canvas, canvas->converter->route);
    free(canvas);
}

// The tiles of the mirror that `damage`, in the buffer's coordinates, touches.
static struct region tiles_of(const struct converter *converter, const struct region *damage)
{
    struct rect crop = converter->newest.crop;
    struct region tiles = {0};
    for (int i = 0; i < damage->count; i++) {
        struct rect area = rect_intersect(damage->rects[i], crop);
        area.x -= crop.x;
        area.y -= crop.y;
        region_add(&tiles, rect_align(area, TILE));
    }
    return tiles;
}

static struct region all_tiles(const struct converter *converter)
{
    return tiles_of(converter, &(struct region){1, {converter->newest.crop}});
}

static bool is_most(const struct converter *converter, const struct region *tiles)
{
    struct rect crop = converter->newest.crop;
    return 100 * region_area(tiles) >= (int64_t)BUSY_PERCENT * crop.width * crop.height;
}

// A pass that copies these tiles of the newest buffer to the mirror.
static struct pass copying(const struct converter *converter, const struct region *tiles,
                           bool compare)
{
    const struct frame *frame = &converter->newest;
    struct pass pass = {
        .frame = tiles->count ? frame : NULL,
        .fence = frame->fence,
        .copy = {.task = COPY_TO_MIRROR,
                 .area_count = tiles->count,
                 .source = {.origin_x = frame->crop.x,
                            .origin_y = frame->crop.y,
                            .width = frame->crop.width,
                            .height = frame->crop.height}},
        .changed_tiles = compare && tiles->count ? converter->changed_tiles : NULL,
    };
    memcpy(pass.copy.areas, tiles->rects, sizeof pass.copy.areas);
    paint_set_source(&pass.copy, converter->format, frame->crop);
    return pass;
}

// Reads what a pass has left in `changed_tiles`, and leaves zeroes.
static struct region take_changed_tiles(const struct pass *pass)
{
    struct region changed = {0};
    for (int i = 0; i < pass->copy.area_count; i++) {
        struct rect area = pass->copy.areas[i];
        for (int y = area.y; y < area.y + area.height; y += TILE) {
            uint32_t *row = pass->changed_tiles + y / TILE * (pass->copy.mirror_pitch / TILE);
            for (int x = area.x; x < area.x + area.width; x += TILE) {
                int left = x;
                for (; x < area.x + area.width && row[x / TILE]; x += TILE)
                    row[x / TILE] = 0;
                if (x > left)
                    region_add(&changed, (struct rect){left, y, x - left, TILE});
            }
        }
    }
    return changed;
}

static void publish(struct converter *converter)
{
    for (struct canvas *canvas = converter->canvases; canvas; canvas = canvas->next) {
        if (canvas->changed.count)
            canvas_publish(canvas);
    }
}

static bool run(struct converter *converter, struct pass *pass, struct error *error)
{
    struct route *route = converter->route;
    if (pass->fence >= 0 && wait_readable(pass->fence, 0))
        pass->fence = -1;
    if (!route->waits_for_fences || !pass->frame) {
        if (!fence_wait(pass->fence, error))
            return false;
        pass->fence = -1;
    }
    if (!pass->frame && !pass->jobs)
        return true;
    bool *warm = &converter->warm[pass->frame != NULL];
    int64_t timeout = *warm ? GPU_TIMEOUT : FIRST_GPU_TIMEOUT;
    *warm = true;

    if (!route->type->start(route, pass, error))
        return false;
    // CUDA's stream orders the encoder after the paint, so the CPU need not wait in between.
    if (converter->memory == SLOT_CUDA)
        publish(converter);
    // The fence comes first, so that a late desktop is not taken for a hung GPU.
    if (!fence_wait(pass->fence, error) ||
        (route->type->finish && !route->type->finish(route, pass, timeout, error)))
        return false;
    publish(converter);
    return true;
}

// Runs the pass with a job for each canvas that `fresh` or the cursor, which may be NULL, changes.
static bool paint(struct converter *converter, struct pass *pass, const struct region *fresh,
                  const struct cursor *cursor, struct error *error)
{
    for (struct canvas *canvas = converter->canvases; canvas; canvas = canvas->next) {
        if (converter->mirror == MIRROR_EMPTY || !(cursor || canvas->has_picture))
            continue;
        canvas_take_source(canvas, &converter->newest, converter->format, fresh,
                           converter->mirror == MIRROR_BEHIND);
        canvas_take_cursor(canvas, cursor);
        if (canvas->changed.count == 0)
            continue;
        if (!canvas_plan(canvas, converter->route, error))
            return false;
        canvas->job.next = pass->jobs;
        pass->jobs = &canvas->job;
    }
    return run(converter, pass, error);
}

static bool paint_from_mirror(struct converter *converter, const struct region *fresh,
                              const struct cursor *cursor, struct error *error)
{
    return paint(converter, &(struct pass){.fence = -1}, fresh, cursor, error);
}

// Copies the tiles to the mirror, and cuts them down to those that were different.
static bool compare(struct converter *converter, struct region *tiles, struct error *error)
{
    struct pass pass = copying(converter, tiles, true);
    if (!run(converter, &pass, error))
        return false;
    *tiles = take_changed_tiles(&pass);
    return true;
}

static bool take_geometry(struct converter *converter, const struct frame *frame,
                          struct error *error)
{
    struct rect old = converter->newest.crop, crop = frame->crop;
    bool fits =
        converter->mirror != MIRROR_EMPTY && old.width == crop.width && old.height == crop.height;
    if (!fits || !rect_equal(old, crop) || converter->format != frame->buffer->format) {
        converter->mirror = MIRROR_BEHIND;
        converter->busy_frames = converter->direct_frames = 0;
    }
    converter->newest = *frame;
    converter->format = frame->buffer->format;
    converter->matrix = frame->buffer->matrix;
    if (fits)
        return true;
    free(converter->changed_tiles);
    converter->changed_tiles = allocate(tile_flags_size(crop.width, crop.height));
    return converter->route->type->resize_mirror(converter->route, align_up(crop.width, TILE),
                                                 align_up(crop.height, TILE), error);
}

static bool paint_hint(struct converter *converter, struct region *hint,
                       const struct cursor *cursor, struct error *error)
{
    converter->busy_frames = converter->direct_frames = 0;
    struct pass pass = copying(converter, hint, false);
    if (converter->route->type->wants_exact_damage
            ? !compare(converter, hint, error) || !paint_from_mirror(converter, hint, cursor, error)
            : !paint(converter, &pass, hint, cursor, error))
        return false;

    if (converter->arrived < converter->checked + CHECK_INTERVAL) {
        if (!converter->unchecked)
            converter->deadline = converter->arrived + RECHECK_DELAY;
        converter->unchecked = true;
        return true;
    }
    converter->unchecked = false;
    struct region missed = all_tiles(converter);
    if (!compare(converter, &missed, error))
        return false;
    converter->hints_are_wrong |= missed.count > 0;
    return paint_from_mirror(converter, &missed, NULL, error);
}

static bool paint_whole(struct converter *converter, const struct cursor *cursor,
                        struct error *error)
{
    struct region all = all_tiles(converter), changed = all;
    converter->unchecked = false;
    if (converter->direct_frames > 0 && converter->canvases) {
        converter->direct_frames--;
        converter->mirror = MIRROR_BEHIND;
        struct pass direct = {.frame = &converter->newest, .fence = converter->newest.fence};
        return paint(converter, &direct, &all, cursor, error);
    }

    bool compares = converter->mirror == MIRROR_EXACT && !converter->route->type->needs_mirror;
    converter->mirror = MIRROR_EXACT;
    // For CUDA's slots, converting all is quicker than waiting to hear what has changed.
    if (compares && converter->memory != SLOT_CUDA) {
        if (!compare(converter, &changed, error) ||
            !paint_from_mirror(converter, &changed, cursor, error))
            return false;
    } else {
        struct pass pass = copying(converter, &all, compares);
        if (!paint(converter, &pass, &all, cursor, error))
            return false;
        if (!compares)
            return true;
        changed = take_changed_tiles(&pass);
    }
    converter->busy_frames =
        is_most(converter, &changed) ? min_int(converter->busy_frames + 1, BUSY_FRAMES) : 0;
    converter->direct_frames = converter->busy_frames == BUSY_FRAMES ? DIRECT_FRAMES : 0;
    return true;
}

static bool take_frame(struct converter *converter, const struct frame *frame,
                       const struct cursor *cursor, struct error *error)
{
    if (!take_geometry(converter, frame, error))
        return false;
    converter->arrived = clock_now();
    converter->found.count = 0;
    // NVIDIA's driver puts no fence on a dmabuf, which then looks just like one that is ready.
    converter->unfenced = converter->route->type->takes_dmabufs && frame->fence < 0;

    struct region hint =
        frame->damage_known ? tiles_of(converter, &frame->damage) : all_tiles(converter);
    bool hinted = converter->mirror == MIRROR_EXACT && !converter->hints_are_wrong &&
                  !is_most(converter, &hint);
    bool painted = hinted ? paint_hint(converter, &hint, cursor, error)
                          : paint_whole(converter, cursor, error);
    converter->newest.fence = -1; // capture closes it
    if (!converter->unchecked) {
        converter->checked = converter->arrived;
        bool settled = converter->mirror == MIRROR_EXACT && !converter->unfenced;
        converter->deadline = settled ? NEVER : clock_now() + RECHECK_DELAY;
    }
    return painted;
}

// Without a fence there is no telling when the desktop has finished, so the buffer is read a few
// more times, ever further apart.
static int64_t next_recheck(const struct converter *converter)
{
    int64_t now = clock_now(), age = now - converter->arrived;
    if (converter->found.count)
        return now + CONFIRM_DELAY;
    bool again = converter->unfenced && converter->newest.buffer && age < FENCE_TIMEOUT / 2;
    return again ? now + 3 * age + RECHECK_DELAY : NEVER;
}

static bool recheck_is_pending(const struct converter *converter)
{
    return converter->deadline != NEVER && converter->found.count == 0;
}

static bool reread(struct converter *converter, struct error *error)
{
    struct region tiles = all_tiles(converter);
    bool behind = converter->mirror == MIRROR_BEHIND;
    struct pass refill = copying(converter, &tiles, false);
    if (!(behind ? run(converter, &refill, error) : compare(converter, &tiles, error)))
        return false;
    if (tiles.count)
        converter->mirror = MIRROR_REREAD;
    if (!behind || converter->unfenced)
        converter->found = tiles;
    converter->busy_frames = converter->direct_frames = 0;
    converter->unchecked &= tiles.count > 0;
    converter->deadline = next_recheck(converter);
    return true;
}

static bool has_blank_canvas(const struct converter *converter)
{
    const struct canvas *canvas = converter->canvases;
    while (canvas && canvas->has_picture)
        canvas = canvas->next;
    return canvas != NULL;
}

bool converter_update(struct converter *converter, const struct frame *frame,
                      const struct cursor *cursor, struct error *error)
{
    if (converter->has_failed) {
        *error = converter->failure;
        return false;
    }
    if (frame)
        return take_frame(converter, frame, cursor, error);
    if (converter->mirror == MIRROR_BEHIND && has_blank_canvas(converter) &&
        !reread(converter, error))
        return false;
    if (!paint_from_mirror(converter, &(struct region){0}, cursor, error))
        return false;
    // Cursor moves take buffers from the pool too, so the desktop will soon be back at this one.
    return converter->unfenced || !recheck_is_pending(converter) || reread(converter, error);
}

bool converter_prepare_snapshot(struct converter *converter)
{
    converter->direct_frames = 0;
    return (converter->mirror == MIRROR_EXACT || converter->mirror == MIRROR_REREAD) &&
           !converter->unchecked && converter->found.count == 0;
}

bool converter_take_snapshot(struct converter *converter, struct snapshot *snapshot,
                             struct error *error)
{
    struct rect crop = converter->newest.crop;
    int pitch = align_up(crop.width, TILE);
    size_t size = (size_t)pitch * align_up(crop.height, TILE) * PIXEL_BYTES;
    *snapshot = (struct snapshot){.pixels = malloc(size),
                                  .width = crop.width,
                                  .height = crop.height,
                                  .pitch = pitch,
                                  .format = converter->format,
                                  .matrix = converter->matrix,
                                  .transform = converter->newest.transform};
    if (!snapshot->pixels)
        return fail(error, "out of memory for a screenshot");
    return converter->route->type->read_mirror(converter->route, snapshot->pixels, size, error);
}

void converter_clear(struct converter *converter)
{
    converter->mirror = MIRROR_EMPTY;
    converter->newest.buffer = NULL;
    converter->found.count = 0;
    converter->deadline = NEVER;
    converter->hints_are_wrong = false;
}

int64_t converter_deadline(const struct converter *converter)
{
    return converter->deadline;
}

bool converter_recheck(struct converter *converter, struct error *error)
{
    if (converter->found.count == 0)
        return converter->deadline == NEVER || reread(converter, error);
    struct region found = converter->found;
    converter->found.count = 0;
    converter->mirror = MIRROR_EXACT;
    converter->deadline = next_recheck(converter);
    converter->hints_are_wrong |= converter->unchecked;
    converter->unchecked = false;
    return paint_from_mirror(converter, &found, NULL, error);
}

bool converter_import(struct converter *converter, struct buffer *buffer, struct error *error)
{
    struct route *route = converter->route;
    if (buffer->import || !route->type->import)
        return true;
    buffer->import = allocate(route->type->import_size);
    buffer->next_imported = converter->imported;
    converter->imported = buffer;
    if (route->type->import(route, buffer->import, buffer, error))
        return true;
    converter_forget(converter, buffer);
    return false;
}

static void let_go_of_newest(struct converter *converter)
{
    if (recheck_is_pending(converter) && !reread(converter, &converter->failure))
        converter->has_failed = true;
    converter->newest.buffer = NULL;
    converter->deadline = next_recheck(converter);
}

void converter_forget(struct converter *converter, struct buffer *buffer)
{
    if (converter->newest.buffer == buffer)
        let_go_of_newest(converter);
    for (struct buffer **link = &converter->imported; *link; link = &(*link)->next_imported) {
        if (*link == buffer) {
            *link = buffer->next_imported;
            converter->route->type->forget(converter->route, buffer->import);
            free(buffer->import);
            buffer->import = NULL;
            return;
        }
    }
}
