#include "daemon/desktop/clipboard/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/timer.h"

// Without a single byte moving.
#define PATIENCE (5 * SECOND)

struct transfer {
    int fd;
    sd_event_source *source;
    struct timer patience;
    transfer_done *done;
    void *data;

    const char *bytes;
    char *received; // the same, when it receives
    size_t moved, size;
};

static void conclude(struct transfer *transfer, const char *failure)
{
    transfer->source = sd_event_source_disable_unref(transfer->source);
    timer_stop(&transfer->patience);
    transfer->done(transfer->data, failure, transfer->bytes, transfer->moved);
}

static void on_patience(void *data)
{
    conclude(data, "the application did nothing for 5 s");
}

// One call at a time, so that the loop sees to other things in between.
static int on_ready(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *data)
{
    struct transfer *transfer = data;
    size_t left = transfer->size - transfer->moved;
    ssize_t count = transfer->received ? read(fd, transfer->received + transfer->moved, left)
                                       : write(fd, transfer->bytes + transfer->moved, left);
    if (count < 0) {
        if (errno != EAGAIN && errno != EINTR)
            conclude(transfer, strerror(errno));
        return 0;
    }
    transfer->moved += (size_t)count;
    if (transfer->moved == transfer->size || count == 0)
        conclude(transfer, NULL);
    else
        timer_start(&transfer->patience, PATIENCE);
    return 0;
}

static struct transfer *start(sd_event *loop, int fd, struct transfer setup)
{
    struct transfer *transfer = NEW(struct transfer);
    *transfer = setup;
    transfer->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    timer_init(&transfer->patience, loop, on_patience, transfer);
    timer_start(&transfer->patience, PATIENCE);
    if (transfer->fd >= 0 && fcntl(transfer->fd, F_SETFL, O_NONBLOCK) == 0 &&
        sd_event_add_io(loop, &transfer->source, transfer->fd,
                        transfer->received ? EPOLLIN : EPOLLOUT, on_ready, transfer) >= 0)
        return transfer;
    transfer_destroy(transfer);
    return NULL;
}

struct transfer *transfer_receive(sd_event *loop, int fd, size_t size, transfer_done *done,
                                  void *data)
{
    // Only the pages that are written take memory.
    char *room = malloc(size);
    struct transfer setup = {
        .done = done, .data = data, .bytes = room, .received = room, .size = size};
    return room ? start(loop, fd, setup) : NULL;
}

struct transfer *transfer_send(sd_event *loop, int fd, const char *bytes, size_t size,
                               transfer_done *done, void *data)
{
    return start(loop, fd,
                 (struct transfer){.done = done, .data = data, .bytes = bytes, .size = size});
}

void transfer_destroy(struct transfer *transfer)
{
    if (!transfer)
        return;
    sd_event_source_disable_unref(transfer->source);
    timer_finish(&transfer->patience);
    close_fd(&transfer->fd);
    free(transfer->received);
    free(transfer);
}
