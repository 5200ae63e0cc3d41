// The thread of the X11 source. It has the server copy the rows that have changed into the worker's
// memory, which so always holds the whole monitor, and follows the cursor.
#pragma once

#include "capture/target.h"
#include "capture/x11/worker.h"
#include "picture/frame.h"

enum grabber_message {
    // To the thread.
    GRABBER_REQUEST, // struct grabber_request: it sends one UPDATE when there is news
    GRABBER_RESTART, // the next picture is to be whole, whether it has changed or not
    // From it.
    GRABBER_UPDATE,  // struct grabber_update. The memory is left alone until the next REQUEST
    GRABBER_WAITING, // text: why there is no picture. The request stays open
};

struct grabber_request {
    monitor_name monitor;
    bool cursor;
    int64_t interval; // between updates, on average
};

struct grabber_update {
    enum pixel_format format;
    int width, height;
    struct region damage; // empty: only the cursor is new
    int64_t drawn;

    int pointer_x, pointer_y;
    bool has_shape; // the rest is new
    int hotspot_x, hotspot_y, cursor_width, cursor_height;
    uint32_t cursor_pixels[]; // as in struct cursor
};

void grabber_run(struct x11_worker *worker, xcb_connection_t *connection, xcb_screen_t *screen,
                 struct error *error);
