#include "picture/view.h"

struct axes upright_axes(struct rect crop, int transform)
{
    int right = crop.x + crop.width - 1, bottom = crop.y + crop.height - 1;
    const struct axes by_turns[] = {
        {crop.x, crop.y, 1, 0, 0, 1, crop.width, crop.height},
        {crop.x, bottom, 0, -1, 1, 0, crop.height, crop.width},
        {right, bottom, -1, 0, 0, -1, crop.width, crop.height},
        {right, crop.y, 0, 1, -1, 0, crop.height, crop.width},
    };
    struct axes axes = by_turns[transform & TRANSFORM_TURNS];
    if (transform & TRANSFORM_FLIP) {
        axes.origin_x += (axes.width - 1) * axes.across_x;
        axes.origin_y += (axes.width - 1) * axes.across_y;
        axes.across_x = -axes.across_x;
        axes.across_y = -axes.across_y;
    }
    return axes;
}

// The even number nearest to size * numerator / denominator.
static int scale_even(int size, int numerator, int denominator)
{
    return max_int((size * numerator + denominator) / (2 * denominator) * 2, 2);
}

struct view view_of(const struct frame *frame, int width, int height)
{
    struct view view = {.source = upright_axes(frame->crop, frame->transform)};
    struct axes *source = &view.source;
    source->width = align_down(source->width, 2);
    source->height = align_down(source->height, 2);
    view.width = width ? align_down(width, 2) : source->width;
    view.height = width ? align_down(height, 2) : source->height;

    struct rect *content = &view.content;
    content->width = min_int(view.width, scale_even(source->width, view.height, source->height));
    content->height = min_int(view.height, scale_even(source->height, view.width, source->width));
    content->x = align_down((view.width - content->width) / 2, 2);
    content->y = align_down((view.height - content->height) / 2, 2);
    return view;
}

struct rect view_upright(const struct view *view, struct rect in_buffer)
{
    const struct axes *axes = &view->source;
    int x0 = in_buffer.x - axes->origin_x, x1 = x0 + in_buffer.width - 1;
    int y0 = in_buffer.y - axes->origin_y, y1 = y0 + in_buffer.height - 1;
    int u0 = x0 * axes->across_x + y0 * axes->across_y, v0 = x0 * axes->down_x + y0 * axes->down_y;
    int u1 = x1 * axes->across_x + y1 * axes->across_y, v1 = x1 * axes->down_x + y1 * axes->down_y;
    return rect_between(min_int(u0, u1), min_int(v0, v1), max_int(u0, u1) + 1, max_int(v0, v1) + 1);
}

struct rect view_damage(const struct view *view, struct rect in_buffer)
{
    int width = view->source.width, height = view->source.height;
    struct rect content = view->content;
    if (rect_is_empty(in_buffer))
        return (struct rect){0};
    struct rect area =
        rect_intersect(view_upright(view, in_buffer), (struct rect){0, 0, width, height});
    if (rect_is_empty(area))
        return area;

    // An enlarged pixel spills into its neighbours.
    int spill = content.width > width || content.height > height;
    area = rect_between((area.x - spill) * content.width / width,
                        (area.y - spill) * content.height / height,
                        ((area.x + area.width + spill) * content.width + width - 1) / width,
                        ((area.y + area.height + spill) * content.height + height - 1) / height);
    area.x += content.x;
    area.y += content.y;
    return rect_intersect(area, content);
}
