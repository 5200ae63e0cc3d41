// Reads and writes the boxes that an MP4 is made of, in memory. Numbers are big-endian.
#pragma once

#include "base/util.h"

// Bytes that are yet to be read. Past their end, numbers read as 0.
struct span {
    const uint8_t *bytes;
    size_t size;
};

struct span span_take(struct span *span, size_t size);
uint64_t span_number(struct span *span, size_t size);

struct box {
    char type[5];
    struct span body;
};

// Takes the next box off the span; false at its end.
bool box_next(struct span *span, struct box *box);
bool box_is(const struct box *box, const char *type);

// Grows as it is written. It starts zeroed; free `bytes`.
struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

void buffer_put(struct buffer *buffer, const void *bytes, size_t size);
void buffer_put_number(struct buffer *buffer, uint64_t number, size_t size);

// `box_end` takes what `box_begin` returned, and fills in the size.
size_t box_begin(struct buffer *buffer, const char *type);
void box_end(struct buffer *buffer, size_t start);
