// The encoder, under the names that test_muxer.c has for it.
#pragma once

#include "audio/encoder.h"

#define packer audio_encoder
#define packer_create(...) audio_encoder_create(&AUDIO_STEREO, __VA_ARGS__)
#define packer_add(encoder, chunk) ((chunk)->channels = 2, audio_encoder_add(encoder, chunk))
#define packer_destroy audio_encoder_destroy
