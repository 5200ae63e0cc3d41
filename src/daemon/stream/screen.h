// One monitor that is shown: its streams, which subscriber gets which, and the engine that they
// need. With no subscriber there is no engine. For this folder alone.
#pragma once

#include "base/limits.h"
#include "daemon/stream/monitor.h"
#include "daemon/stream/screenshot_request.h"

// The first is for the monitor that the config chooses. The others are made when a client wants a
// further one, and are used again. Each has an engine of its own, so none can disturb another.
struct streams {
    struct host *host;
    struct screen *screens[STREAMS_MAX];
    int count;
    uint32_t last_id;    // of a stream
    uint64_t last_shape; // of a cursor
    struct skip_list logged;
    struct timer trim; // of the heap
};

struct screen {
    struct host *host;
    struct streams *streams;
    int index;
    monitor_name further; // the monitor; empty for the first screen, and for one that is free
    struct timer open;    // asks the desktop for that one
    struct supervisor *supervisor;

    struct stream *list; // oldest first
    // Streams are opened and closed on the loop's next turn, so that a subscriber who takes
    // another's place keeps the stream, and none is freed while it delivers.
    struct timer settle;

    // Until a desktop's first packet, a stream runs even for nobody. That makes the virtual
    // monitor, and an encoder that cannot work is heard of at once. For a screenshot it runs too,
    // but on hold.
    struct subscriber check;
    bool needs_check;
    struct screenshot_request screenshot;

    bool stands_by;
    struct monitor monitor;
    struct desktop_cursor cursor;

    // The main stream's, and kept when that has ended.
    struct choice_report choice;
    struct latency latency;
    uint64_t encoded, skipped; // of all streams
};

#define EACH_STREAM(each, screen) \
    for (struct stream * (each) = (screen)->list; each; (each) = (each)->next)

// Adds it to the others.
struct screen *screen_create(struct streams *streams);
// All have unsubscribed.
void screen_destroy(struct screen *screen);

// NULL for both: there is nothing to capture.
void screen_set_target(struct screen *screen, const char *source,
                       const struct capture_target *target);
void screen_reconfigure(struct screen *screen, unsigned effects);
void screen_request_screenshot(struct screen *screen, struct screenshot_request request);

// Gives a newcomer a stream, or one that is here the stream that it wants by now.
void screen_serve(struct screen *screen, struct subscriber *subscriber);
void screen_dismiss(struct subscriber *subscriber);

// That of the client with control, else the first. NULL: there is none.
struct stream *screen_main_stream(const struct screen *screen);
