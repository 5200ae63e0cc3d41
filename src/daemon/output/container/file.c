// A container in a file or a FIFO. A header describes one format from one encoder, so a change
// starts the next file.
#include <errno.h>

#include "base/log.h"
#include "daemon/output/container/mp4_index.h"
#include "daemon/output/container/muxer.h"
#include "daemon/output/recording_file.h"

enum {
    BUFFER_SIZE = 256 << 10
};

struct container_file {
    struct recording_file file;
    struct error failure; // of the first write that failed; empty: none
    AVIOContext *io;
    struct muxer *muxer;     // NULL until the first keyframe
    struct mp4_index *index; // NULL: it is no MP4, or cannot be gone back to
};

#if LIBAVFORMAT_VERSION_MAJOR >= 61
static int on_write(void *data, const uint8_t *bytes, int size)
#else
static int on_write(void *data, uint8_t *bytes, int size)
#endif
{
    struct container_file *out = data;
    bool written =
        !out->failure.text[0] && recording_file_write(&out->file, bytes, size, &out->failure);
    return written ? size : AVERROR(EIO);
}

static int64_t on_seek(void *data, int64_t offset, int whence)
{
    struct container_file *out = data;
    return whence == SEEK_SET ? out->file.position = offset : AVERROR(ENOSYS);
}

static bool explain(struct container_file *out, struct error *error)
{
    if (out->failure.text[0])
        return fail(error, "%s", out->failure.text);
    return fail(error, "cannot write to %.500s: %s", out->file.sink.name, error->text);
}

static bool open_sink(struct sink *sink, struct error *error)
{
    return recording_file_open(sink, error) &&
           (ffmpeg_load_containers(error) || explain((struct container_file *)sink, error));
}

static bool start_container(struct container_file *out, const struct video_packet *keyframe,
                            struct error *error)
{
    const struct sink_settings *settings = &out->file.sink.settings;
    bool can_seek = out->file.is_ours;
    out->io = or_abort(ff.avio_alloc_context(or_abort(ff.av_malloc(BUFFER_SIZE)), BUFFER_SIZE, 1,
                                             out, NULL, on_write, can_seek ? on_seek : NULL));
    if (can_seek && strcmp(settings->container->muxer, "mp4") == 0)
        out->index = mp4_index_create();
    out->muxer = muxer_create(out->io, settings, keyframe, error);
    return out->muxer || explain(out, error);
}

static void drop_container(struct container_file *out)
{
    muxer_destroy(out->muxer);
    mp4_index_destroy(out->index);
    out->muxer = NULL;
    out->index = NULL;
    if (out->io) {
        ff.av_freep(&out->io->buffer);
        ff.avio_context_free(&out->io);
    }
    out->failure.text[0] = '\0';
}

static void close_sink(struct sink *sink)
{
    drop_container((struct container_file *)sink);
    recording_file_close(sink);
}

static bool has_index(const struct container_file *out)
{
    return out->index && out->file.condition != FILE_TRUNCATED;
}

// Until the last write, of 16 bytes, it is a whole fragmented file. So that a power cut leaves one
// or the other, the disk must have the new header before that write.
static bool make_ordinary_mp4(struct container_file *out, struct error *error)
{
    struct recording_file *file = &out->file;
    struct mp4_ending ending;
    if (!mp4_index_end(out->index, file->fd, file->size, &ending))
        return fail(error, "cannot read %.600s back to finish it", file->sink.name);
    file->position = file->size;
    if (!recording_file_write(file, ending.header, ending.header_size, error) ||
        !recording_file_sync(file, error))
        return false;
    file->position = ending.cover_position;
    return recording_file_write(file, ending.cover, sizeof ending.cover, error);
}

static bool finish_container(struct container_file *out, int64_t end, struct error *error)
{
    if (!muxer_finish(out->muxer, end, error) || out->failure.text[0])
        return explain(out, error);
    return !has_index(out) || make_ordinary_mp4(out, error);
}

static bool finish(struct sink *sink, int64_t end, struct error *error)
{
    struct container_file *out = (struct container_file *)sink;
    return finish_container(out, end, error) && recording_file_end(&out->file, error);
}

static bool follow_keyframe(struct container_file *out, const struct video_packet *keyframe,
                            struct error *error)
{
    bool fits = !out->muxer || muxer_header_fits(out->muxer, keyframe);
    if (fits && out->file.condition == FILE_INTACT)
        return true;
    // A pipe has no next file. Its reader finds the new format in the keyframe, as a server does.
    if (!out->file.is_ours)
        return muxer_format(out->muxer)->codec == keyframe->format.codec ||
               fail(error, "the codec cannot change within %.600s", out->file.sink.name);
    if (!fits)
        log_info("the picture's size, format or encoder has changed: a new file follows");
    if (!finish_container(out, keyframe->time, error))
        return false;
    drop_container(out);
    return recording_file_next(&out->file, error);
}

static bool video(struct sink *sink, const struct video_packet *packet, struct error *error)
{
    struct container_file *out = (struct container_file *)sink;
    return (!packet->keyframe || follow_keyframe(out, packet, error)) &&
           (out->muxer || start_container(out, packet, error)) &&
           (muxer_video(out->muxer, packet, error) || explain(out, error));
}

static bool sound(struct sink *sink, const struct sound_packet *packet, struct error *error)
{
    struct container_file *out = (struct container_file *)sink;
    return muxer_sound(out->muxer, packet, error) || explain(out, error);
}

static bool idle(struct sink *sink, int64_t now, struct error *error)
{
    struct container_file *out = (struct container_file *)sink;
    if (!muxer_idle(out->muxer, now, error))
        return explain(out, error);
    if (has_index(out))
        mp4_index_follow(out->index, out->file.fd, out->file.size);
    return recording_file_idle(sink, now, error);
}

const struct sink_type file_sink = {.size = sizeof(struct container_file),
                                    .batches = true,
                                    .create = recording_file_create,
                                    .open = open_sink,
                                    .video = video,
                                    .sound = sound,
                                    .idle = idle,
                                    .finish = finish,
                                    .close = close_sink};
