// Watches a screen cast's node in PipeWire, to tell one that has failed from one that was stopped.
// Mutter closes its session when it cannot set up a link, as for want of buffers or of a virtual
// monitor, and gives no reason.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-event.h>

struct cast_watch;

// NULL if PipeWire cannot be reached. The other calls take that too.
struct cast_watch *cast_watch_create(sd_event *loop, uint32_t node);
void cast_watch_destroy(struct cast_watch *watch);

// Whether PipeWire has gone, or a link from the node has failed to come up. That includes links
// which were removed after `since`.
bool cast_watch_saw_failure(const struct cast_watch *watch, int64_t since);
