// A container in a file. A container describes one format, so a change starts the next file.
#include <errno.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "output/container/muxer.h"
#include "output/recording_file.h"

enum {
    BUFFER_SIZE = 256 << 10
};

struct file {
    struct sink base;
    struct recording_file file;
    int failure; // the errno of the first write that failed
    AVIOContext *io;
    struct muxer *muxer; // NULL until the first keyframe
};

#if LIBAVFORMAT_VERSION_MAJOR >= 61
static int on_write(void *data, const uint8_t *bytes, int size)
#else
static int on_write(void *data, uint8_t *bytes, int size)
#endif
{
    struct file *file = data;
    if (!file->failure && !write_all(file->file.fd, bytes, size))
        file->failure = errno;
    return file->failure ? AVERROR(file->failure) : size;
}

static int64_t on_seek(void *data, int64_t offset, int whence)
{
    off_t position = lseek(((struct file *)data)->file.fd, offset, whence);
    return position < 0 ? AVERROR(errno) : position;
}

static bool explain(struct file *file, struct error *error)
{
    return fail(error, "cannot write to %.500s: %s", file->base.name,
                file->failure ? strerror(file->failure) : error->text);
}

static bool create(struct sink *sink, struct error *error)
{
    struct file *file = (struct file *)sink;
    bool created = recording_file_create(&file->file, sink->settings.destination, error);
    TEXT_COPY(sink->name, file->file.path);
    return created;
}

static bool open_sink(struct sink *sink, struct error *error)
{
    return ffmpeg_load_containers(error) || explain((struct file *)sink, error);
}

static void close_sink(struct sink *sink)
{
    struct file *file = (struct file *)sink;
    muxer_destroy(file->muxer);
    file->muxer = NULL;
    if (file->io) {
        ff.av_freep(&file->io->buffer);
        ff.avio_context_free(&file->io);
    }
    recording_file_close(&file->file);
}

static bool finish(struct sink *sink, int64_t end, struct error *error)
{
    struct file *file = (struct file *)sink;
    return muxer_finish(file->muxer, end, error) || explain(file, error);
}

static bool move_to_next_file(struct file *file, int64_t time, struct error *error)
{
    if (!finish(&file->base, time, error))
        return false;
    close_sink(&file->base);
    if (!recording_file_next(&file->file, error))
        return false;
    TEXT_COPY(file->base.name, file->file.path);
    log_info("the picture's size or format has changed: recording to %s", file->base.name);
    return true;
}

static bool video(struct sink *sink, const struct video_packet *packet, struct error *error)
{
    struct file *file = (struct file *)sink;
    if (file->muxer && !video_format_equal(muxer_format(file->muxer), &packet->format) &&
        !move_to_next_file(file, packet->time, error))
        return false;
    if (!file->muxer) {
        file->io = or_abort(ff.avio_alloc_context(or_abort(ff.av_malloc(BUFFER_SIZE)), BUFFER_SIZE,
                                                  1, file, NULL, on_write, on_seek));
        file->muxer = muxer_create(file->io, &sink->settings, packet, error);
    }
    return (file->muxer && muxer_video(file->muxer, packet, error)) || explain(file, error);
}

static bool sound(struct sink *sink, const struct sound_packet *packet, struct error *error)
{
    struct file *file = (struct file *)sink;
    return muxer_sound(file->muxer, packet, error) || explain(file, error);
}

static bool idle(struct sink *sink, int64_t now, struct error *error)
{
    struct file *file = (struct file *)sink;
    return muxer_idle(file->muxer, now, error) || explain(file, error);
}

const struct sink_type file_sink = {.size = sizeof(struct file),
                                    .batches = true,
                                    .create = create,
                                    .video = video,
                                    .idle = idle,
                                    .open = open_sink,
                                    .sound = sound,
                                    .finish = finish,
                                    .close = close_sink};
