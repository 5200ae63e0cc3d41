// Turns sound packets into an unbroken track of Opus or AAC. Where sound is missing it puts
// silence, so that no player or server waits for it, and what follows stays in step.
#pragma once

#include "daemon/audio/packet.h"
#include "ffmpeg/ffmpeg.h"

// Takes a packet whose times count frames of SOUND_RATE from the origin.
typedef bool sound_writer(void *data, AVPacket *packet, struct error *error);

struct sound_track {
    sound_writer *write;
    void *data;
    int channels;

    int64_t next;   // the time at which the track's input ends
    int64_t heard;  // that of the last packet that came; 0: none yet
    int64_t frames; // handed to the encoder or the writer
    AVPacket *packet;
    AVCodecContext *aac; // NULL: it is Opus
    AVFrame *frame;      // fills up for AAC
};

// Set the first three fields first. Fills in the stream's parameters.
bool sound_track_init(struct sound_track *track, bool aac, int64_t origin,
                      AVCodecParameters *parameters, struct error *error);
void sound_track_finish(struct sound_track *track);

bool sound_track_add(struct sound_track *track, const struct sound_packet *packet,
                     struct error *error);
// Puts silence for sound that should have come by `now`.
bool sound_track_advance(struct sound_track *track, int64_t now, struct error *error);
bool sound_track_end(struct sound_track *track, int64_t end, struct error *error);
