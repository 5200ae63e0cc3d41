// PipeWire's client library, driven by the daemon's loop. It has one thread of its own, for data.
#pragma once

#include <pipewire/pipewire.h>
#include <systemd/sd-event.h>

#include "base/error.h"

// All zero while it is closed.
struct audio_context {
    struct pw_loop *loop;
    sd_event_source *source;
    struct pw_context *context;
};

// Each does nothing if it is so already.
bool audio_context_open(struct audio_context *pipewire, sd_event *loop, struct error *error);
void audio_context_close(struct audio_context *pipewire);
