// Cuts the bytes from an engine into reports, and checks each: an engine runs other people's
// drivers, and may be in any state.
#pragma once

#include "engine/protocol.h"

struct report {
    enum report_type type;
    uint32_t stream;
    struct frame_counts counts;
    union {
        struct choice_report choice;
        struct pick_report pick;
        struct text_report text;
        struct overdue_report overdue;
        struct packet_report packet;
        struct cursor_report cursor;
        uint64_t serial;
        uint32_t node, screenshot;
    };
    const uint8_t *data; // a packet, a bitmap or a PNG: valid until the reader is used again
    size_t size;
};

// Starts zeroed.
struct report_reader {
    uint8_t *bytes;
    size_t capacity, start, end;
};

void report_reader_finish(struct report_reader *reader);

// Reads what there is, once. Returns as read() does.
ssize_t report_reader_fill(struct report_reader *reader, int fd);

enum report_outcome {
    REPORT_READ,
    REPORT_INCOMPLETE,
    REPORT_INVALID
};
enum report_outcome report_reader_next(struct report_reader *reader, struct report *report);

// Of a REPORT_PACKET. Its `time` is left to the caller.
struct video_packet report_video_packet(const struct report *report);
