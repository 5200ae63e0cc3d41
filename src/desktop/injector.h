// Turns input events into a RemoteDesktop session's calls, and knows what is held down.
#pragma once

#include "desktop/call_queue.h"
#include "desktop/input.h"
#include "desktop/remote.h"

struct injector;

// Both outlive it.
struct injector *injector_create(const struct remote *remote, struct call_queue *queue);
void injector_destroy(struct injector *injector);

void injector_release_all(struct injector *injector);

// INPUT_POINTER_TO is in the session's own coordinates here.
void injector_send(struct injector *injector, const struct input_event *event);
