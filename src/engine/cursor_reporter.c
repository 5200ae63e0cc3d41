#include "engine/cursor_reporter.h"

#include "engine/report.h"

void cursor_reporter_finish(struct cursor_reporter *reporter)
{
    sprite_finish(&reporter->sprite);
    *reporter = (struct cursor_reporter){0};
}

void cursor_reporter_take_frame(struct cursor_reporter *reporter, const struct frame *frame)
{
    struct view view = view_of(frame, 0, 0);
    reporter->has_sent_shape &= memcmp(&view, &reporter->view, sizeof view) == 0; // it may turn
    reporter->view = view;
}

static struct cursor_report describe(const struct view *view, const struct cursor_tracker *tracker)
{
    const struct cursor *cursor = &tracker->cursor;
    struct cursor_report report = {.source_width = view->width, .source_height = view->height};
    if (!cursor->width || !cursor->height)
        return report;
    struct rect place = sprite_place(cursor, view);
    struct rect tip = view_upright(
        view, (struct rect){cursor->x + tracker->hotspot_x, cursor->y + tracker->hotspot_y, 1, 1});
    report.visible = cursor->visible;
    report.x = tip.x;
    report.y = tip.y;
    report.width = place.width;
    report.height = place.height;
    report.hotspot_x = clamp_int(tip.x - place.x, 0, place.width - 1);
    report.hotspot_y = clamp_int(tip.y - place.y, 0, place.height - 1);
    return report;
}

void cursor_reporter_update(struct cursor_reporter *reporter, const struct cursor_tracker *tracker)
{
    const struct cursor *cursor = &tracker->cursor;
    if (!reporter->view.width || !cursor->shape) // as where the desktop paints it into the picture
        return;
    struct cursor_report report = describe(&reporter->view, tracker), *last = &reporter->last;
    bool has_new_shape =
        report.width &&
        (!reporter->has_sent_shape || cursor->shape != reporter->shape ||
         report.width != last->width || report.height != last->height ||
         report.hotspot_x != last->hotspot_x || report.hotspot_y != last->hotspot_y);
    if (has_new_shape) {
        sprite_draw(&reporter->sprite, cursor, &reporter->view);
        reporter->has_sent_shape = true;
        reporter->shape = cursor->shape;
    }
    if (has_new_shape || memcmp(&report, last, sizeof report) != 0)
        report_cursor(&report, reporter->sprite.pixels,
                      has_new_shape ? sprite_size(&reporter->sprite) : 0);
    *last = report;
}
