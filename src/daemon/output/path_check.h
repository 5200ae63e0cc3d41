// Tries whether a recording could start at a path. That takes a thread, since a slow folder must
// not hold up the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

struct path_check;

// `refusal` is NULL if it could. The check is over, and not to be cancelled.
typedef void path_check_done(void *data, const char *refusal);

// Calls `done` on the loop. Returns NULL, and never calls, if there is no thread to be had.
struct path_check *path_check_start(sd_event *loop, const char *path, path_check_done *done,
                                    void *data);
// Takes NULL too.
void path_check_cancel(struct path_check *check);
