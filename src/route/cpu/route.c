// Route `cpu`: shared memory to slots in host memory.
#include "route/route.h"

#include "base/text.h"
#include "route/cpu/general.h"
#include "route/cpu/plain.h"

struct cpu {
    struct route base;
    plain_kernel *plain;
    uint8_t *mirror;
    struct row_buffers buffers;
};

struct cpu_set {
    struct slot_set base;
    const struct sprite *sprite;
    uint8_t *patch;
};

enum {
    TILE_BYTES = TILE * PIXEL_BYTES
};

static struct route *create(UNUSED const struct route_options *options, UNUSED struct error *error)
{
    struct cpu *cpu = NEW(struct cpu);
    cpu->plain = plain_best();
    TEXT_COPY(cpu->base.device, cpu->plain == plain_portable ? "CPU" : "CPU with AVX2");
    return &cpu->base;
}

static void destroy(struct route *route)
{
    free(((struct cpu *)route)->mirror);
    free(route);
}

static bool resize_mirror(struct route *route, int width, int height, struct error *error)
{
    struct cpu *cpu = (struct cpu *)route;
    free(cpu->mirror);
    cpu->mirror = aligned_alloc(TILE_BYTES, (size_t)width * height * PIXEL_BYTES);
    return cpu->mirror || fail(error, "out of memory for the pictures");
}

static bool read_mirror(struct route *route, void *pixels, size_t size, UNUSED struct error *error)
{
    memcpy(pixels, ((struct cpu *)route)->mirror, size);
    return true;
}

static void free_set(UNUSED struct route *route, struct slot_set *set)
{
    for (int i = 0; i < SLOT_COUNT; i++)
        free(set->slots[i].host);
    free(((struct cpu_set *)set)->patch);
}

static bool allocate_set(UNUSED struct route *route, struct slot_set *set,
                         const struct slot_layout *layout, size_t patch_size, struct error *error)
{
    bool allocated = (((struct cpu_set *)set)->patch = malloc(patch_size)) != NULL;
    for (int i = 0; i < SLOT_COUNT; i++)
        allocated &= host_slot_init(&set->slots[i], layout);
    return allocated || fail(error, "out of memory for the pictures");
}

static bool set_sprite(UNUSED struct route *route, struct slot_set *set,
                       const struct sprite *sprite, UNUSED struct error *error)
{
    ((struct cpu_set *)set)->sprite = sprite;
    return true;
}

// Copies a row, and flags each tile in which it was different.
static void compare_row(uint8_t *to, const uint8_t *from, int size, uint32_t *flags)
{
    if (memcmp(to, from, size) == 0)
        return;
    for (int start = 0; start < size; start += TILE_BYTES, flags++)
        *flags = *flags || memcmp(to + start, from + start, min_int(TILE_BYTES, size - start)) != 0;
    memcpy(to, from, size);
}

static void copy_to_mirror(const struct cpu *cpu, const struct pass *pass, struct rect area)
{
    const struct frame *frame = pass->frame;
    size_t pitch = pass->copy.mirror_pitch;
    area = rect_intersect(area, (struct rect){0, 0, frame->crop.width, frame->crop.height});
    for (int y = area.y; y < area.y + area.height; y++) {
        uint8_t *to = cpu->mirror + (y * pitch + area.x) * PIXEL_BYTES;
        const uint8_t *from = frame->pixels + (size_t)(frame->crop.y + y) * frame->stride +
                              (size_t)(frame->crop.x + area.x) * PIXEL_BYTES;
        if (pass->changed_tiles)
            compare_row(to, from, area.width * PIXEL_BYTES,
                        pass->changed_tiles + (y / TILE * pitch + area.x) / TILE);
        else
            memcpy(to, from, (size_t)area.width * PIXEL_BYTES);
    }
}

static void convert_plain(const struct cpu *cpu, const struct paint_job *job,
                          const struct frame *frame, struct rect area)
{
    const struct paint_params *params = &job->params;
    struct fixed_weights weights = colour_fixed_weights(params);
    uint8_t *slot = job->set->slots[job->target].host;
    size_t pitch = params->pitch;
    for (int y = area.y; y < area.y + area.height; y += 2) {
        const uint8_t *source = frame->pixels +
                                (size_t)(params->source.origin_y + y) * frame->stride +
                                (size_t)params->source.origin_x * PIXEL_BYTES;
        struct row_pair rows = {source, source + frame->stride, slot + y * pitch,
                                slot + (y + 1) * pitch, slot + (params->rows + y / 2) * pitch};
        cpu->plain(&rows, area.x, area.x + area.width, &weights);
    }
}

// An area of the picture as it lies in a slot or the patch.
struct place {
    uint8_t *memory;
    struct slot_layout layout;
    struct rect area;
};

static void copy_area(struct place to, struct place from)
{
    for (int plane = 0; plane < layout_planes(&to.layout); plane++) {
        struct rect out = layout_plane_bytes(&to.layout, plane, to.area);
        struct rect in = layout_plane_bytes(&from.layout, plane, from.area);
        for (size_t row = 0; row < (size_t)out.height; row++)
            memcpy(to.memory + (out.y + row) * to.layout.pitch + out.x,
                   from.memory + (in.y + row) * from.layout.pitch + in.x, out.width);
    }
}

static struct place in_slot(const struct slot *slot, struct rect area)
{
    return (struct place){slot->host, slot->layout, area};
}

// One after the other, the old pixels are put back and the new ones saved, so one half will do.
static struct place in_patch(const struct paint_job *job, struct rect area)
{
    const struct cpu_set *set = (const struct cpu_set *)job->set;
    struct slot_layout layout = {set->base.slots[0].layout.format, job->params.patch_pitch,
                                 job->params.patch_rows};
    return (struct place){set->patch, layout, {0, 0, area.width, area.height}};
}

static void paint(struct cpu *cpu, const struct paint_job *job, const struct frame *buffer)
{
    const struct paint_params *params = &job->params;
    const struct slot *target = &job->set->slots[job->target],
                      *previous = &job->set->slots[job->previous];
    struct frame mirror = {.pixels = cpu->mirror, .stride = params->mirror_pitch * PIXEL_BYTES};
    const struct frame *source = params->task == PAINT_FROM_BUFFER ? buffer : &mirror;
    bool converts = params->task != PAINT_FROM_SLOT;
    for (int i = 0; i < params->area_count; i++) {
        struct rect area =
            rect_intersect(params->areas[i], (struct rect){0, 0, params->width, params->height});
        if (converts && paint_is_plain(params))
            convert_plain(cpu, job, source, area);
        else if (converts)
            general_convert(target, area, source, params, &cpu->buffers);
        else if (target != previous)
            copy_area(in_slot(target, area), in_slot(previous, area));
    }
    if (!converts)
        copy_area(in_slot(target, params->saved_before), in_patch(job, params->saved_before));
    copy_area(in_patch(job, params->saved_now), in_slot(target, params->saved_now));
    general_blend(target, ((const struct cpu_set *)job->set)->sprite, params, &cpu->buffers);
}

static bool start(struct route *route, const struct pass *pass, UNUSED struct error *error)
{
    struct cpu *cpu = (struct cpu *)route;
    for (int i = 0; i < pass->copy.area_count; i++)
        copy_to_mirror(cpu, pass, pass->copy.areas[i]);
    for (const struct paint_job *job = pass->jobs; job; job = job->next)
        paint(cpu, job, pass->frame);
    return true;
}

const struct route_type cpu_route = {
    .name = "cpu",
    .wants_exact_damage = true,
    .writes = SLOT_HOST,
    .create = create,
    .destroy = destroy,
    .resize_mirror = resize_mirror,
    .read_mirror = read_mirror,
    .set_size = sizeof(struct cpu_set),
    .allocate_set = allocate_set,
    .free_set = free_set,
    .set_sprite = set_sprite,
    .start = start,
};
