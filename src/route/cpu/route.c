// Route `cpu`: shared memory to slots in host memory.
#include "route/route.h"

#include "base/text.h"
#include "route/cpu/general.h"
#include "route/cpu/plain.h"

struct cpu {
    struct route base;
    plain_kernel *plain;
    const struct sprite *sprite;
    uint8_t *patch;
    struct row_buffers buffers;
};

static struct route *create(UNUSED const struct route_options *options, UNUSED struct error *error)
{
    struct cpu *cpu = NEW(struct cpu);
    cpu->plain = plain_best();
    TEXT_COPY(cpu->base.device, cpu->plain == plain_portable ? "CPU" : "CPU with AVX2");
    return &cpu->base;
}

static void free_slots(struct cpu *cpu)
{
    for (int i = 0; i < SLOT_COUNT; i++)
        free(cpu->base.slots[i].host);
    free(cpu->patch);
}

static void destroy(struct route *route)
{
    free_slots((struct cpu *)route);
    free(route);
}

static bool allocate_slots(struct route *route, const struct slot_layout *layout, size_t patch_size,
                           struct error *error)
{
    struct cpu *cpu = (struct cpu *)route;
    free_slots(cpu);
    cpu->patch = malloc(patch_size);
    bool allocated = cpu->patch != NULL;
    for (int i = 0; i < SLOT_COUNT; i++)
        allocated &= host_slot_init(&route->slots[i], layout);
    return allocated || fail(error, "out of memory for the pictures");
}

static bool set_sprite(struct route *route, const struct sprite *sprite, UNUSED struct error *error)
{
    ((struct cpu *)route)->sprite = sprite;
    return true;
}

static void convert_plain(const struct cpu *cpu, const struct paint_job *job, struct rect area)
{
    const struct paint_params *params = &job->params;
    const struct frame *frame = job->frame;
    struct fixed_weights weights = colour_fixed_weights(params);
    uint8_t *slot = cpu->base.slots[job->target].host;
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
static struct place in_patch(const struct cpu *cpu, const struct paint_params *params,
                             struct rect area)
{
    struct slot_layout layout = {cpu->base.slots[0].layout.format, params->patch_pitch,
                                 params->patch_rows};
    return (struct place){cpu->patch, layout, {0, 0, area.width, area.height}};
}

static bool paint(struct route *route, const struct paint_job *job, UNUSED struct error *error)
{
    struct cpu *cpu = (struct cpu *)route;
    const struct paint_params *params = &job->params;
    const struct slot *target = &route->slots[job->target],
                      *previous = &route->slots[job->previous];
    for (int i = 0; i < params->area_count; i++) {
        struct rect area =
            rect_intersect(params->areas[i], (struct rect){0, 0, params->width, params->height});
        if (params->from_source && paint_is_plain(params))
            convert_plain(cpu, job, area);
        else if (params->from_source)
            general_convert(target, area, job->frame, params, &cpu->buffers);
        else if (target != previous)
            copy_area(in_slot(target, area), in_slot(previous, area));
    }
    if (!params->from_source)
        copy_area(in_slot(target, params->saved_before),
                  in_patch(cpu, params, params->saved_before));
    copy_area(in_patch(cpu, params, params->saved_now), in_slot(target, params->saved_now));
    general_blend(target, cpu->sprite, params, &cpu->buffers);
    return true;
}

const struct route_type cpu_route = {
    .name = "cpu",
    .wants_exact_damage = true,
    .writes = SLOT_HOST,
    .create = create,
    .destroy = destroy,
    .allocate = allocate_slots,
    .set_sprite = set_sprite,
    .paint = paint,
};
