// A client's microphone, as a source in the desktop's PipeWire. On the daemon's loop.
#pragma once

#include "daemon/audio/audio.h"

struct microphone;

// `audio` tells where PipeWire is, and outlives it. The source appears with the first packet.
struct microphone *microphone_create(sd_event *loop, const struct audio *audio);
// The source goes. NULL is allowed.
void microphone_destroy(struct microphone *microphone);

// Takes one packet of Opus. One that does not decode is left out.
void microphone_play(struct microphone *microphone, const void *packet, size_t size);

// Why there is no source, or an empty string. Packets keep it trying.
const char *microphone_trouble(const struct microphone *microphone);
