// The encoder's packets as they are, to a file or standard output.
#include <errno.h>
#include <poll.h>

#include "base/io.h"
#include "base/text.h"
#include "output/recording_file.h"
#include "output/sink.h"

struct raw {
    struct sink base;
    struct recording_file file;
    int fd;
};

static bool create(struct sink *sink, struct error *error)
{
    struct raw *raw = (struct raw *)sink;
    if (strcmp(sink->settings.destination, "-") != 0) {
        bool created = recording_file_create(&raw->file, sink->settings.destination, error);
        TEXT_COPY(sink->name, raw->file.path);
        raw->fd = raw->file.fd;
        return created;
    }
    TEXT_COPY(sink->name, "-");
    raw->file.fd = -1;
    raw->fd = STDOUT_FILENO;
    return !isatty(raw->fd) ||
           fail(error, "path = - would write video to a terminal: pipe it to a player or a file");
}

static void close_sink(struct sink *sink)
{
    recording_file_close(&((struct raw *)sink)->file);
}

static bool give_up(struct sink *sink, int cause, struct error *error)
{
    sink->reader_left = cause == EPIPE;
    if (sink->reader_left)
        return fail(error, "the reader has closed the pipe");
    return fail(error, "cannot write to %.600s: %s", sink_title(sink->name), strerror(cause));
}

static bool video(struct sink *sink, const struct video_packet *packet, struct error *error)
{
    return write_all(((struct raw *)sink)->fd, packet->data, packet->size) ||
           give_up(sink, errno, error);
}

// On a still screen nothing is written, so no write would find that the reader has gone.
static bool idle(struct sink *sink, UNUSED int64_t now, struct error *error)
{
    struct pollfd reader = {.fd = ((struct raw *)sink)->fd};
    bool gone = poll(&reader, 1, 0) > 0 && (reader.revents & (POLLERR | POLLHUP));
    return !gone || give_up(sink, EPIPE, error);
}

const struct sink_type raw_sink = {.size = sizeof(struct raw),
                                   .create = create,
                                   .video = video,
                                   .idle = idle,
                                   .close = close_sink};
