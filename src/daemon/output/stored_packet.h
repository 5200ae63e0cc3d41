// Packets with a copy of their bytes, which threads can share.
#pragma once

#include <stdatomic.h>

#include "base/queue.h"
#include "daemon/audio/packet.h"
#include "picture/video_packet.h"

struct stored_packet {
    struct queue_item item; // for whoever has stored it
    atomic_int holders;
    size_t size; // with its bytes
    bool is_video;
    union {
        struct video_packet video;
        struct sound_packet sound;
    };
    _Alignas(float) uint8_t bytes[];
};

struct stored_packet *store_video(const struct video_packet *packet);
// The samples are needed only to encode it again.
struct stored_packet *store_sound(const struct sound_packet *packet, bool with_samples);
void stored_packet_release(struct stored_packet *packet);

// A stretch of a stream, from a keyframe on.
struct excerpt {
    int64_t end;
    size_t count;
    struct stored_packet *packets[];
};

// Holds on to all the packets that are in the queue now.
struct excerpt *excerpt_create(const struct queue *queue, int64_t end);
// Takes NULL too.
void excerpt_destroy(struct excerpt *excerpt);
