#include "encode/repack.h"

#include <string.h>

enum {
    ALIGNMENT = 64,
    SPARE_BITS = 6 // under a slot's ten-bit sample
};

bool repack_init(struct repack *repack, const struct slot_layout *layout, enum packing packing,
                 struct error *error)
{
    const struct slot_format *format = &layout->format;
    bool words = packing == PACKING_WORDS;
    size_t offsets[3];
    int count = words ? 1 : 3;
    *repack = (struct repack){.packing = packing};
    for (int plane = 0; plane < count; plane++) {
        int shift = plane > 0 && !format->full_chroma;
        int bytes = (format->width >> shift) * (words ? 4 : layout_sample_bytes(layout));
        offsets[plane] = repack->size;
        repack->pitches[plane] = align_up(bytes, ALIGNMENT);
        repack->size += (size_t)repack->pitches[plane] * (format->height >> shift);
    }
    // Vector code may read a little beyond the last row.
    uint8_t *memory = aligned_alloc(ALIGNMENT, repack->size + ALIGNMENT);
    if (!memory)
        return fail(error, "out of memory for a picture");
    for (int plane = 0; plane < count; plane++)
        repack->planes[plane] = memory + offsets[plane];
    return true;
}

void repack_finish(struct repack *repack)
{
    free(repack->planes[0]);
    *repack = (struct repack){0};
}

// Copies every `step`th sample.
static inline void copy_samples(void *restrict to, const void *restrict from, size_t count,
                                size_t step, bool wide)
{
    if (wide) {
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = ((const uint16_t *)from)[i * step] >> SPARE_BITS;
    } else if (step == 1) {
        memcpy(to, from, count);
    } else {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = ((const uint8_t *)from)[i * step];
    }
}

static const uint8_t *slot_samples(const struct slot *slot, int plane, int x, int y)
{
    struct rect start = layout_plane_bytes(&slot->layout, plane, (struct rect){x, y});
    return slot->host + (size_t)start.y * slot->layout.pitch + start.x;
}

static void copy_planes(struct repack *repack, const struct slot *slot, struct rect area)
{
    size_t bytes = layout_sample_bytes(&slot->layout);
    for (int plane = 0; plane < 3; plane++) {
        bool paired = plane > 0 && !slot->layout.format.full_chroma;
        for (int y = area.y; y < area.y + area.height; y += 1 + paired) {
            uint8_t *to = repack->planes[plane] + (size_t)(y >> paired) * repack->pitches[plane] +
                          (area.x >> paired) * bytes;
            if (paired)
                copy_samples(to, slot_samples(slot, 1, area.x, y) + (plane - 1) * bytes,
                             area.width / 2, 2, bytes == 2);
            else
                copy_samples(to, slot_samples(slot, plane, area.x, y), area.width, 1, bytes == 2);
        }
    }
}

static uint32_t wide_sample(const uint8_t *row, int x)
{
    return ((const uint16_t *)(const void *)row)[x] >> SPARE_BITS;
}

static void copy_words(struct repack *repack, const struct slot *slot, struct rect area)
{
    for (int y = area.y; y < area.y + area.height; y++) {
        uint32_t *words = (uint32_t *)(void *)(repack->planes[0] + (size_t)y * repack->pitches[0]);
        const uint8_t *luma = slot_samples(slot, 0, 0, y), *cb = slot_samples(slot, 1, 0, y),
                      *cr = slot_samples(slot, 2, 0, y);
        for (int x = area.x; x < area.x + area.width; x++)
            words[x] = slot->layout.format.depth == 8
                           ? 0xffU << 24 | luma[x] << 16 | cb[x] << 8 | cr[x]
                           : 3U << 30 | wide_sample(cr, x) << 20 | wide_sample(luma, x) << 10 |
                                 wide_sample(cb, x);
    }
}

void repack_update(struct repack *repack, const struct slot *slot, const struct region *changed)
{
    const struct region whole = {1,
                                 {{0, 0, slot->layout.format.width, slot->layout.format.height}}};
    if (!repack->filled)
        changed = &whole;
    repack->filled = true;
    for (int i = 0; i < changed->count; i++) {
        struct rect area = rect_intersect(changed->rects[i], whole.rects[0]);
        if (repack->packing == PACKING_WORDS)
            copy_words(repack, slot, area);
        else
            copy_planes(repack, slot, area);
    }
}
