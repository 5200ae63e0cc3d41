// Packets as they are, to a file or a pipe: an encoder's, or the one that is a screenshot.
#include "daemon/output/recording_file.h"

static bool video(struct sink *sink, const struct video_packet *packet, struct error *error)
{
    struct recording_file *file = (struct recording_file *)sink;
    if (packet->keyframe && file->condition != FILE_INTACT && !recording_file_next(file, error))
        return false;
    return recording_file_write(file, packet->data, packet->size, error);
}

static bool finish(struct sink *sink, UNUSED int64_t end, struct error *error)
{
    return recording_file_end((struct recording_file *)sink, error);
}

const struct sink_type raw_sink = {.size = sizeof(struct recording_file),
                                   .create = recording_file_create,
                                   .open = recording_file_open,
                                   .video = video,
                                   .idle = recording_file_idle,
                                   .finish = finish,
                                   .close = recording_file_close};

// Part of a picture is of no use, and closing removes an empty file.
static bool picture(struct sink *sink, const struct video_packet *packet, struct error *error)
{
    struct recording_file *file = (struct recording_file *)sink;
    if (recording_file_write(file, packet->data, packet->size, error))
        return true;
    if (file->is_ours && ftruncate(file->fd, 0) == 0)
        file->size = 0;
    return false;
}

const struct sink_type screenshot_sink = {.size = sizeof(struct recording_file),
                                          .create = recording_file_create,
                                          .open = recording_file_open,
                                          .video = picture,
                                          .finish = finish,
                                          .close = recording_file_close};
