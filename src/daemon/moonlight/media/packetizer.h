// Cuts frames into packets, in up to four blocks that each have their parity. A packet is made only
// when it is asked for, so that the first leaves at once. It reads no clock.
#pragma once

#include "base/util.h"

enum {
    FRAME_HEADER = 8,
    PACKET_HEADER = 32,
    BLOCK_MAX = 255 // packets, parity included, unless it has none
};

enum frame_mark {
    MARK_ORDINARY = 1,
    MARK_KEYFRAME = 2,
    MARK_AFTER_LOSS = 5
};

struct outgoing_frame {
    uint32_t number; // from 1
    uint32_t time;   // at 90 kHz
    uint16_t delay;  // in the host, in tenths of a millisecond
    enum frame_mark mark;
    double loss; // that its parity is to withstand
    const uint8_t *data;
    size_t size;
};

struct packetizer {
    int size;          // of each packet
    uint32_t sequence; // of the next
    uint8_t *packets;  // room for a block
    uint8_t *tables;   // ISA-L's

    struct outgoing_frame frame;
    int pieces, next_piece, blocks;
    struct {
        int index, data, parity, percentage;
        int position; // of the next packet
    } block;
};

// `packet_size` is the announced one.
void packetizer_init(struct packetizer *packetizer, int packet_size);
void packetizer_finish(struct packetizer *packetizer);

// The protocol can carry no frame of more bytes.
size_t packetizer_frame_max(const struct packetizer *packetizer);

// The frame's data must last until its packets have been taken.
void packetizer_begin(struct packetizer *packetizer, const struct outgoing_frame *frame);
// The next packet, which is valid until the next call, or NULL after the frame's last.
const uint8_t *packetizer_next(struct packetizer *packetizer);
