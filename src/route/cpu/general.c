#include "route/cpu/general.h"

#include <string.h>

typedef int32_t channels __attribute__((vector_size(16)));

// One row of a plane.
struct sample_row {
    uint8_t *samples;
    bool wide;
};

static inline void lay_over(struct sample_row row, int x, struct weights weights, rgba pixel)
{
    uint16_t *wide = (uint16_t *)(void *)row.samples;
    rgba terms = pixel * (rgba){weights.red, weights.green, weights.blue, weights.offset};
    float value = terms[0] + terms[1] + terms[2] + terms[3] + 0.5F;
    if (pixel[3] < 1)
        value += (1 - pixel[3]) * (float)(row.wide ? wide[x] >> 6 : row.samples[x]);
    if (row.wide)
        wide[x] = clamp_int((int)value, 0, 1023) << 6;
    else
        row.samples[x] = clamp_int((int)value, 0, 255);
}

static struct sample_row row_at(const struct slot *slot, int plane, int y)
{
    int row = layout_plane_bytes(&slot->layout, plane, (struct rect){.y = y}).y;
    return (struct sample_row){slot->host + (size_t)row * slot->layout.pitch,
                               layout_sample_bytes(&slot->layout) == 2};
}

// Lays the two rows in `buffers` over the slot's rows y and y + 1, from `left` to before `right`.
static void write_rows(const struct slot *slot, const struct paint_params *params,
                       const struct row_buffers *buffers, int left, int right, int y)
{
    const struct weights weights[] = {params->luma, params->blue_chroma, params->red_chroma};
    for (int plane = 0; plane < (params->full_chroma ? 3 : 1); plane++) {
        for (int i = 0; i < 2; i++) {
            struct sample_row row = row_at(slot, plane, y + i);
            for (int x = left; x < right; x++)
                lay_over(row, x, weights[plane], buffers->rows[i][x]);
        }
    }
    if (params->full_chroma)
        return;
    struct sample_row row = row_at(slot, 1, y);
    const rgba *upper = buffers->rows[0], *lower = buffers->rows[1];
    for (int x = left; x < right; x += 2) {
        rgba site = (upper[x] + upper[x + 1] + lower[x] + lower[x + 1]) * 0.25F;
        lay_over(row, x, weights[1], site);
        lay_over(row, x + 1, weights[2], site);
    }
}

// Adds `share` of the upright picture's row v, from `first` to `last`, to `sums`.
static void add_source_row(rgba *sums, const struct frame *frame, const struct paint_params *params,
                           int v, int first, int last, float share)
{
    const struct axes *axes = &params->source;
    ptrdiff_t step = axes->across_x * PIXEL_BYTES + (ptrdiff_t)axes->across_y * frame->stride;
    const uint8_t *row = frame->pixels + (axes->origin_x + v * axes->down_x) * PIXEL_BYTES +
                         (ptrdiff_t)(axes->origin_y + v * axes->down_y) * frame->stride;

    // A channel is masked where it lies, and its scale undoes the shift.
    int top = (1 << params->source_bits) - 1;
    channels masks = {top << params->red_shift, top << params->green_shift,
                      top << params->blue_shift, 0};
    rgba scale = {share / (float)masks[0], share / (float)masks[1], share / (float)masks[2], 0};
    for (int u = first; u <= last; u++) {
        int32_t word;
        memcpy(&word, row + u * step, sizeof word);
        sums[u] += __builtin_convertvector(word & masks, rgba) * scale;
    }
}

static void plan_columns(struct row_buffers *buffers, const struct paint_params *params,
                         struct rect inside)
{
    for (int x = inside.x; x < inside.x + inside.width; x++) {
        struct span span =
            span_of(x - params->content.x, params->source.width, params->content.width);
        int first = span_first(span), last = span_last(span);
        buffers->columns[x] =
            (struct column){first, last, span_share(span, first), span_share(span, first + 1),
                            last > first ? span_share(span, last) : 0};
    }
}

// Fills the part of a row that shows the source: first down, and then across.
static void resample_row(rgba *row, int y, struct rect inside, const struct frame *frame,
                         const struct paint_params *params, struct row_buffers *buffers)
{
    int right = inside.x + inside.width;
    int first = buffers->columns[inside.x].first, last = buffers->columns[right - 1].last;
    rgba *sums = buffers->source;
    memset(sums + first, 0, (last - first + 1) * sizeof *sums);
    struct span span =
        span_of(y - params->content.y, params->source.height, params->content.height);
    for (int v = span_first(span); v <= span_last(span); v++)
        add_source_row(sums, frame, params, v, first, last, span_share(span, v));

    for (int x = inside.x; x < right; x++) {
        struct column column = buffers->columns[x];
        rgba pixel =
            sums[column.first] * column.first_share + sums[column.last] * column.last_share;
        for (int u = column.first + 1; u < column.last; u++)
            pixel += sums[u] * column.inner_share;
        row[x] = pixel + (rgba){0, 0, 0, 1};
    }
}

void general_convert(const struct slot *slot, struct rect area, const struct frame *frame,
                     const struct paint_params *params, struct row_buffers *buffers)
{
    struct rect inside = rect_intersect(area, params->content);
    plan_columns(buffers, params, inside);
    for (int y = area.y; y < area.y + area.height; y++) {
        rgba *row = buffers->rows[y % 2];
        bool shows_source = y >= inside.y && y < inside.y + inside.height;
        if (!shows_source || inside.width < area.width) {
            for (int x = area.x; x < area.x + area.width; x++)
                row[x] = (rgba){0, 0, 0, 1};
        }
        if (shows_source)
            resample_row(row, y, inside, frame, params, buffers);
        if (y % 2)
            write_rows(slot, params, buffers, area.x, area.x + area.width, y - 1);
    }
}

static rgba sprite_pixel(const struct sprite *sprite, int x, int y)
{
    if (x < 0 || x >= sprite->width || y < 0 || y >= sprite->height)
        return (rgba){0};
    uint32_t word = sprite->pixels[y * sprite->width + x];
    return (rgba){word & 0xff, word >> 8 & 0xff, word >> 16 & 0xff, word >> 24} / 255;
}

void general_blend(const struct slot *slot, const struct sprite *sprite,
                   const struct paint_params *params, struct row_buffers *buffers)
{
    struct rect area = rect_align(rect_intersect(params->cursor, params->content), 2);
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int x = area.x; x < area.x + area.width; x++)
            buffers->rows[y % 2][x] =
                sprite_pixel(sprite, x - params->cursor.x, y - params->cursor.y);
        if (y % 2)
            write_rows(slot, params, buffers, area.x, area.x + area.width, y - 1);
    }
}
