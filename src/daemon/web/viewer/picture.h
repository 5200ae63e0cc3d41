// The part of the viewer's protocol in which it chooses its picture: the settings, the monitors
// that there are, and the cursor where it draws that itself.
#pragma once

#include "daemon/web/viewer/channel.h"

// Starts with its first two members set.
struct viewer_picture {
    struct client *client;
    struct channel *channel;
    bool offers_cursor; // to draw it

    // As it was last told.
    json_t *monitors, *cursor;
    uint64_t shape;
    int64_t next_shape; // when another may be sent
};

void viewer_picture_finish(struct viewer_picture *picture);

void viewer_picture_apply(struct viewer_picture *picture, const struct settings *settings);
// The cursor has moved or changed.
void viewer_picture_send_cursor(struct viewer_picture *picture,
                                const struct desktop_cursor *cursor);
// Call it ten times a second.
void viewer_picture_tend(struct viewer_picture *picture);
