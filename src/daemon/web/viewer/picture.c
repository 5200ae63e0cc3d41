#include "daemon/web/viewer/picture.h"

#include "base/bytes.h"
#include "base/json.h"

enum {
    SHAPE_FIELDS = 4, // an offset
    SHAPE_HEADER = 12,
    // An animated cursor gets no more than one part in this many of the link.
    SHAPE_SHARE = 4
};

// Without input the viewer's mouse is not the desktop's pointer.
static void choose_cursor(struct viewer_picture *picture)
{
    bool draws = picture->offers_cursor && client_abilities(picture->client).input;
    if (draws != picture->client->draws_cursor)
        client_set_draws_cursor(picture->client, draws);
}

// A guest's choices could use up the streams that there are.
void viewer_picture_apply(struct viewer_picture *picture, const struct settings *settings)
{
    if (picture->client->role != ROLE_CONTROL)
        return;
    picture->offers_cursor = settings->draws_cursor;
    choose_cursor(picture);
    client_set_monitor(picture->client, settings->monitor);
    client_set_picture(picture->client, &settings->picture);
}

static void send_shape(struct viewer_picture *picture, const struct desktop_cursor *cursor)
{
    const struct cursor_report *report = &cursor->report;
    int64_t now = clock_now();
    size_t size = (size_t)report->width * report->height * sizeof *cursor->pixels;
    if (cursor->shape == picture->shape || !size || now < picture->next_shape ||
        link_is_behind(&picture->client->link, now))
        return;
    const int fields[] = {report->width, report->height, report->hotspot_x, report->hotspot_y};
    struct outgoing *message = outgoing_create(OUTGOING_CURSOR, SHAPE_HEADER, cursor->pixels, size);
    message->bytes[0] = BINARY_CURSOR;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        put_le(message->bytes + SHAPE_FIELDS + 2 * i, 2, fields[i]);
    channel_send(picture->channel, message);
    int bitrate = max_int(subscriber_bitrate(&picture->client->video), BITRATE_MIN);
    picture->shape = cursor->shape;
    picture->next_shape = now + (int64_t)size * 8 * SHAPE_SHARE * SECOND / bitrate;
}

static bool is_visible(const struct desktop_cursor *cursor)
{
    return cursor->report.visible && cursor->report.width;
}

static void send_place(struct viewer_picture *picture, const struct desktop_cursor *cursor)
{
    const struct cursor_report *report = &cursor->report;
    channel_send_if_news(picture->channel, &picture->cursor,
                         json_pack("{ss sb si si si si}", "type", "cursor", "visible",
                                   is_visible(cursor), "x", report->x, "y", report->y, "width",
                                   report->source_width, "height", report->source_height));
}

// Most moves are the viewer's own, so a new place alone can wait.
void viewer_picture_send_cursor(struct viewer_picture *picture, const struct desktop_cursor *cursor)
{
    send_shape(picture, cursor);
    if (is_visible(cursor) != json_is_true(json_object_get(picture->cursor, "visible")))
        send_place(picture, cursor);
}

static void send_monitors(struct viewer_picture *picture)
{
    const struct desktop_facts *facts = client_monitors(picture->client);
    if (!facts && !picture->monitors)
        return;
    json_t *list = json_array();
    for (int i = 0; facts && i < facts->monitor_count; i++)
        json_array_append_new(list, json_from_text(facts->monitors[i].name));
    channel_send_if_news(picture->channel, &picture->monitors,
                         json_pack("{ss so so}", "type", "monitors", "list", list, "shown",
                                   json_from_text(subscriber_monitor(&picture->client->video))));
}

void viewer_picture_tend(struct viewer_picture *picture)
{
    choose_cursor(picture);
    send_monitors(picture);
    const struct desktop_cursor *cursor = subscriber_cursor(&picture->client->video);
    if (cursor) {
        send_shape(picture, cursor);
        send_place(picture, cursor);
    } else if (picture->cursor) {
        channel_send_if_news(picture->channel, &picture->cursor,
                             json_pack("{ss}", "type", "cursor"));
    }
}

void viewer_picture_finish(struct viewer_picture *picture)
{
    json_decref(picture->monitors);
    json_decref(picture->cursor);
}
