#include "picture/paint.h"

void paint_set_source(struct paint_params *params, enum pixel_format format, struct rect crop)
{
    const struct pixel_format_info *info = &pixel_formats[format];
    params->source_bits = info->bits;
    params->red_shift = info->red_shift;
    params->green_shift = info->green_shift;
    params->blue_shift = info->blue_shift;
    params->mirror_pitch = align_up(crop.width, 1 << TILE_SHIFT);
}

bool paint_is_plain(const struct paint_params *params)
{
    const struct axes *source = &params->source;
    return params->source_bits == 8 && params->depth == 8 && !params->full_chroma &&
           source->across_x == 1 && source->down_y == 1 && source->width == params->width &&
           source->height == params->height &&
           rect_equal(params->content, (struct rect){0, 0, params->width, params->height});
}

int paint_groups(const struct paint_params *params, int block_width)
{
    int threads = 0;
    for (int i = 0; i < params->area_count; i++)
        threads += params->areas[i].width / block_width * (params->areas[i].height / BLOCK_HEIGHT);
    return (threads + GROUP_THREADS - 1) / GROUP_THREADS;
}
