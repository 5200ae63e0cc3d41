#include "picture/slot.h"

// What NVENC and every VAAPI driver accept.
enum {
    PITCH_STEP = 256
};

struct slot_layout slot_layout_for(struct slot_format format, enum slot_memory memory)
{
    struct slot_layout layout = {.format = format};
    layout.pitch = align_up(format.width * layout_sample_bytes(&layout), PITCH_STEP);
    // NVENC expects chroma right after the last row; VAAPI reads whole macroblocks.
    layout.rows = memory == SLOT_DMABUF ? align_up(format.height, TILE) : format.height;
    return layout;
}

struct rect layout_plane_bytes(const struct slot_layout *layout, int plane, struct rect area)
{
    int bytes = layout_sample_bytes(layout);
    int shift = plane > 0 && !layout->format.full_chroma;
    return (struct rect){area.x * bytes, plane * layout->rows + (area.y >> shift),
                         area.width * bytes, area.height >> shift};
}

bool host_slot_init(struct slot *slot, const struct slot_layout *layout)
{
    *slot =
        (struct slot){SLOT_HOST, *layout, .host = aligned_alloc(PITCH_STEP, layout_size(layout))};
    return slot->host != NULL;
}
