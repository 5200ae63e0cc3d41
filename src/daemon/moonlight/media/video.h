// Sends one client's frames, encrypted, in batches that are spread out so that a keyframe does not
// overflow a queue on the way.
#pragma once

#include "base/queue.h"
#include "base/samples.h"
#include "base/timer.h"
#include "daemon/moonlight/cipher.h"
#include "daemon/moonlight/media/budget.h"
#include "daemon/moonlight/media/packetizer.h"
#include "daemon/moonlight/ports/udp.h"

// Set the first members, and call video_sender_init. It must not move.
struct video_sender {
    struct cipher *cipher;
    struct budget *budget; // is told of what is sent
    struct udp_path *path;
    struct samples *delays; // from the encoder to a frame's first packet
    void (*frame_sent)(void *data);
    void *data;

    struct packetizer packetizer;
    struct queue frames;
    uint8_t *batch;
    int batch_count, batch_sent; // datagrams
    int64_t next_batch, start;
    struct timer timer;
};

void video_sender_init(struct video_sender *sender, sd_event *loop);
void video_sender_finish(struct video_sender *sender);

// Copies the frame. False: it is too large for the protocol, and has been left out.
bool video_sender_add(struct video_sender *sender, const struct video_packet *packet,
                      uint32_t number);

// Whether frames are piling up.
bool video_sender_is_behind(const struct video_sender *sender);
