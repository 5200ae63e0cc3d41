// The desktop's sound, as packets on the picture's clock. It runs in the daemon, so it outlasts the
// engine. Every call, in either direction, is made on the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "consumer/packets.h"

struct sound;

// It captures nothing, and has no thread or connection, until it is told what to follow.
struct sound *sound_create(sd_event *loop,
                           void (*packet)(void *data, const struct sound_packet *packet),
                           void *data);
void sound_destroy(struct sound *sound);

// `source` is `[audio] source`, or NULL to stop. `pipewire_socket` is empty for the usual one,
// and NULL while there is no desktop. Whatever is missing is waited for. The same arguments again
// change nothing. `packet` may call it.
void sound_follow(struct sound *sound, const char *source, const char *pipewire_socket);

// What is being captured, or why nothing is.
const char *sound_detail(const struct sound *sound);
