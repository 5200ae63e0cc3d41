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

// The desktop's sound. Without `for_output` it calls back with each packet that is now complete.
void audio_encoder_add(struct audio_encoder *encoder, const struct chunk *chunk);

// These three do nothing without `for_output`.
void audio_encoder_add_microphone(struct audio_encoder *encoder, const struct chunk *chunk);
// Calls back with each packet that is complete, once both inputs have added all that they have.
void audio_encoder_blend(struct audio_encoder *encoder);
// Gives one who leaves the packets that still wait for an input. For the others nothing changes.
void audio_encoder_drain(const struct audio_encoder *encoder, audio_callback *callback, void *data);
