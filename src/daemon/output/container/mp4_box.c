#include "daemon/output/container/mp4_box.h"

#include <string.h>

#include "base/bytes.h"
#include "base/util.h"

struct span span_take(struct span *span, size_t size)
{
    struct span taken = {span->bytes, size < span->size ? size : span->size};
    span->bytes += taken.size;
    span->size -= taken.size;
    return taken;
}

uint64_t span_number(struct span *span, size_t size)
{
    struct span digits = span_take(span, size);
    return get_be(digits.bytes, (int)digits.size);
}

bool box_next(struct span *span, struct box *box)
{
    size_t size = span_number(span, 4);
    if (size < 8 || span->size < 4)
        return false;
    *box = (struct box){0};
    memcpy(box->type, span_take(span, 4).bytes, 4);
    box->body = span_take(span, size - 8);
    return true;
}

bool box_is(const struct box *box, const char *type)
{
    return strcmp(box->type, type) == 0;
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
    if (!size)
        return;
    if (buffer->size + size > buffer->capacity) {
        buffer->capacity = 2 * (buffer->size + size);
        buffer->bytes = or_abort(realloc(buffer->bytes, buffer->capacity));
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

void buffer_put_number(struct buffer *buffer, uint64_t number, size_t size)
{
    uint8_t digits[8];
    put_be(digits, (int)size, number);
    buffer_put(buffer, digits, size);
}

size_t box_begin(struct buffer *buffer, const char *type)
{
    size_t start = buffer->size;
    buffer_put_number(buffer, 0, 4);
    buffer_put(buffer, type, 4);
    return start;
}

void box_end(struct buffer *buffer, size_t start)
{
    put_be(buffer->bytes + start, 4, buffer->size - start);
}
