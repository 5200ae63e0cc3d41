// The desktop's sound and the microphone: one capture of each, which a subscriber gets in its own
// layout. It runs in the daemon, so it outlasts the engine. Every call, in either direction, is
// made on the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/audio/packet.h"

struct audio;
struct audio_subscriber;

// It has a thread and a connection to PipeWire only while it has a source and a subscriber.
struct audio *audio_create(sd_event *loop);
// Also ends the subscriptions that are left. Not from a callback.
void audio_destroy(struct audio *audio);

// `source` is `[audio] source`. `pipewire_socket` is empty for the usual one, and NULL while there
// is no desktop. Whatever is missing is waited for. The same arguments again change nothing.
void audio_set_source(struct audio *audio, const char *source, const char *pipewire_socket);
// `[audio] microphone`, which is captured only while an output subscribes. At first it is none.
void audio_set_microphone(struct audio *audio, const char *microphone);
// That `pipewire_socket`.
const char *audio_socket(const struct audio *audio);

// NULL, with the reason in the log, if `params` are out of range. Subscribers with equal ones share
// an encoder. While nothing is captured no packets come, not even silent ones. A headless
// desktop's sink has as many channels as the subscriber with the most.
struct audio_subscriber *audio_subscribe(struct audio *audio, const struct audio_params *params,
                                         audio_callback *callback, void *data);
// Its callback is not called again. Takes NULL. Any callback may subscribe and unsubscribe.
void audio_unsubscribe(struct audio_subscriber *subscriber);

// Calls back with the sound that still waits to be mixed, and unsubscribes. Not from a callback.
void audio_drain_and_unsubscribe(struct audio_subscriber *subscriber);

// How many channels keep the desktop's sound as it is: 2, 6 or 8. Soon after a first subscription
// it is no longer 0, which means unknown.
int audio_channels(const struct audio *audio);

// What is being captured, or why nothing is. It holds until the next call.
const char *audio_detail(struct audio *audio);
