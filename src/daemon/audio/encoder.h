// Turns chunks of any length and layout into packets that follow one another on the picture's
// clock.
#pragma once

#include "base/error.h"
#include "daemon/audio/mixer.h"

struct audio_encoder;

struct audio_encoder *audio_encoder_create(const struct audio_params *params,
                                           audio_callback *callback, void *data,
                                           struct error *error);
void audio_encoder_destroy(struct audio_encoder *encoder);

// Calls back with each packet that is now complete.
void audio_encoder_add(struct audio_encoder *encoder, const struct chunk *chunk);
