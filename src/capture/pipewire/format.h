// What is said to PipeWire about formats and buffers, and what it answers.
#pragma once

#include <spa/pod/builder.h>

#include "capture/source.h"

struct stream_format {
    enum pixel_format format;
    int width, height;
    bool dmabuf;
    uint64_t modifier;
    enum colour_matrix matrix;
};

struct format_offer {
    struct monitor_mode mode; // a wish; the size may be 0
    bool dictated;            // nothing but that size will do, and that highest rate
    bool uncapped;            // no highest rate at all is preferred
    bool deep;
    const struct dmabuf_kinds *dmabufs;
};

enum {
    FORMAT_PARAMS_MAX = 8 * PIXEL_FORMAT_COUNT,
    FORMAT_PARAMS_SIZE = 65536
};

// Both return how many params they wrote.
int format_build_offer(struct spa_pod_builder *builder, const struct spa_pod **params,
                       const struct format_offer *offer);
int format_build_buffers(struct spa_pod_builder *builder, const struct spa_pod **params,
                         const struct stream_format *format, bool cursor, bool explicit_sync);

// Adds the dmabufs in one of a node's EnumFormat params.
void format_collect_dmabufs(const struct spa_pod *param, struct dmabuf_kinds *kinds);
// If it offers a range of sizes, returns the one that it prefers; else NULL.
const struct spa_rectangle *format_size_in_range(const struct spa_pod *param);

bool format_parse(const struct spa_pod *param, struct stream_format *format);
