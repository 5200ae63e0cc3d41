// What is said to PipeWire about formats and buffers, and what it answers.
#pragma once

#include <spa/pod/builder.h>

#include "capture/capture.h"

struct stream_format {
    enum pixel_format format;
    int width, height;
    bool dmabuf;
    uint64_t modifier;
    enum colour_matrix matrix;
};

enum {
    FORMAT_PARAMS_MAX = 4 * PIXEL_FORMAT_COUNT,
    FORMAT_PARAMS_SIZE = 32768
};

// Both return how many params they wrote.
int format_build_offer(struct spa_pod_builder *builder, const struct spa_pod **params,
                       const struct capture_options *options, const struct dmabuf_kinds *dmabufs);
int format_build_buffers(struct spa_pod_builder *builder, const struct spa_pod **params,
                         const struct stream_format *format, bool cursor, bool explicit_sync);

// Adds the dmabufs in one of a node's EnumFormat params.
void format_collect_dmabufs(const struct spa_pod *param, struct dmabuf_kinds *kinds);

bool format_parse(const struct spa_pod *param, struct stream_format *format);
