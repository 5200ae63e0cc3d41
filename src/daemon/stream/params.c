// What a subscriber asks for, and what it can decode.
#include "daemon/stream/subscriber.h"

bool codec_formats_include(const struct codec_formats *codec_formats,
                           struct codec_format codec_format)
{
    for (int i = 0; i < codec_formats->count; i++) {
        if (codec_format_equal(codec_formats->list[i], codec_format))
            return true;
    }
    return codec_formats->any;
}

struct stream_params stream_params_from(const struct config *config)
{
    return (struct stream_params){.size = config->size,
                                  .fps = config->fps,
                                  .codec_format = config_codec_format(config),
                                  .cursor = config->cursor};
}

bool stream_params_equal(const struct stream_params *a, const struct stream_params *b)
{
    return size_equal(a->size, b->size) && a->keeps_size == b->keeps_size &&
           fraction_value(a->fps) == fraction_value(b->fps) &&
           codec_format_equal(a->codec_format, b->codec_format) && a->bt601 == b->bt601 &&
           a->full_range == b->full_range && a->slices == b->slices &&
           a->references == b->references && a->cursor == b->cursor && a->raw == b->raw;
}
