// What differs between NVENC's codecs, and between the versions of its headers.
#pragma once

#include "encode/encoder.h"
#include "encode/nvenc_api.h"

// Finds the codec's GUID. Fails unless the card reports the codec with this chroma, depth and size.
bool nvenc_codec_find(const struct nvenc_session *session, const struct encoder_options *options,
                      GUID *codec, struct error *error);

// Sets the profile, the finest quantiser and the codec's own part of `config`.
void nvenc_codec_configure(const struct encoder_options *options, int references,
                           NV_ENC_CONFIG *config);

NV_ENC_BUFFER_FORMAT nvenc_buffer_format(const struct slot_format *format);
