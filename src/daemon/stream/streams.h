// All streams, of all the monitors that are shown. Subscribers use subscriber.h; this is for the
// daemon.
#pragma once

#include "capture/target.h"
#include "daemon/stream/host.h"
#include "daemon/stream/screenshot_request.h"

// Also sets the host's supervisor.
struct streams *streams_create(struct host *host);
// All have unsubscribed.
void streams_destroy(struct streams *streams);

// What the desktop gives to capture. NULL for both: nothing.
void streams_set_target(struct streams *streams, const char *source,
                        const struct capture_target *target);
// The answer to desktop_open_monitor.
void streams_set_further_target(struct streams *streams, const char *source,
                                const struct capture_target *target);

// Keeps the picture at hand with no encoder, for an output that waits for its server or reader.
void streams_stand_by(struct streams *streams, bool stands_by);

// The host's config has changed, with these effects.
void streams_reconfigure(struct streams *streams, unsigned effects);
// Its bitrate alone has.
void streams_update_paces(struct streams *streams);

void streams_force_keyframes(struct streams *streams);

// Of the configured monitor. It holds until another replaces it, and may be repeated.
void streams_request_screenshot(struct streams *streams, struct screenshot_request request);

// Adds `streams` to the status object, and the fields that describe the main one.
void streams_describe(struct streams *streams, json_t *status);
