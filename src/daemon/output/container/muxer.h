// Writes one container, from a keyframe to its end. Packets go in as they come, so that neither
// track ever waits for the other, but for streaming services, which want them in the order of their
// times. A live one sends each at once. A file is brought into a state that plays several times a
// second.
#pragma once

#include "daemon/output/sink.h"
#include "ffmpeg/ffmpeg.h"

struct muxer;

// Writes the header. The keyframe's time becomes 0, and it has still to be given to muxer_video.
// `io` is lent.
struct muxer *muxer_create(AVIOContext *io, const struct sink_settings *settings,
                           const struct video_packet *keyframe, struct error *error);
void muxer_destroy(struct muxer *muxer);

// A live one can go on at another constant rate.
void muxer_set_rate(struct muxer *muxer, struct fraction fps);

// That of the first keyframe.
const struct video_format *muxer_format(const struct muxer *muxer);

// Whether its header describes this keyframe too.
bool muxer_header_fits(const struct muxer *muxer, const struct video_packet *keyframe);

// These do what a sink's calls of the same names do. All but the first take a NULL muxer.
bool muxer_video(struct muxer *muxer, const struct video_packet *packet, struct error *error);
bool muxer_sound(struct muxer *muxer, const struct sound_packet *packet, struct error *error);
bool muxer_idle(struct muxer *muxer, int64_t now, struct error *error);
bool muxer_finish(struct muxer *muxer, int64_t end, struct error *error);
