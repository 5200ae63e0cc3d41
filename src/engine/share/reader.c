#include "engine/share/reader.h"

#include <errno.h>
#include <sys/socket.h>

#include "engine/share/protocol.h"

// More frames of earlier engines than can wait in a socket.
enum {
    OUTDATED_MAX = 1000
};

void reader_finish(struct reader *reader, const char *reason)
{
    share_hang_up(reader->socket, reason);
    close_fd(&reader->socket);
    pool_buffer_finish(&reader->buffer);
    pool_buffer_finish(&reader->retired);
}

bool reader_listen(struct reader *reader, struct error *error)
{
    uint8_t message[sizeof(struct share_header) + 1]; // so that a longer one shows
    ssize_t size = recv(reader->socket, message, sizeof message, MSG_DONTWAIT);
    error->text[0] = '\0';
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    enum share_request request =
        share_parse(message, size, getpid(), reader->has_lease ? reader->number : 0, error);
    if (request == REQUEST_RELEASE) {
        reader->has_lease = false;
        pool_buffer_finish(&reader->retired);
    }
    if (request == REQUEST_OUTDATED && ++reader->outdated > OUTDATED_MAX)
        return fail(error, "the reader keeps giving back frames of other engines");
    return request != REQUEST_NONSENSE;
}

bool reader_prepare(struct reader *reader, const struct pool *pool,
                    const struct slot_layout *layout, struct error *error)
{
    if (pool_buffer_fits(&reader->buffer, pool, layout))
        return true;
    if (reader->retired.memory)
        pool_buffer_finish(&reader->buffer); // it has never heard of this one
    else
        reader->retired = reader->buffer;
    return pool_buffer_init(&reader->buffer, pool, layout, error);
}

bool reader_lease(struct reader *reader, const struct slot_layout *layout, uint64_t number,
                  int64_t time)
{
    const struct slot_format *format = &layout->format;
    struct share_frame frame = {
        .header = {SHARE_VERSION, SHARE_FRAME, getpid(), number},
        .time = time,
        .size = layout_size(layout),
        .width = format->width,
        .height = format->height,
        .pitch = layout->pitch,
        .rows = layout->rows,
        .depth = format->depth,
        .chroma = format->full_chroma ? 444 : 420,
        .matrix = format->matrix == MATRIX_BT2020 ? 2020 : 709,
    };
    memcpy(frame.gpu, reader->buffer.cuda->uuid, sizeof frame.gpu);
    memcpy(frame.handle, reader->buffer.handle.bytes, sizeof frame.handle);
    reader->has_lease = true;
    reader->number = number;
    return share_send_frame(reader->socket, &frame);
}
