#include "daemon/stream/reports.h"

#include "base/limits.h"

// More than an 8K frame of noise at the best quality.
enum {
    PACKET_MAX = 256 << 20,
    READ_SIZE = 256 << 10
};

static const size_t body_sizes[] = {
    [REPORT_ALIVE] = 0,
    [REPORT_BUSY] = 0,
    [REPORT_CHOICE] = sizeof(struct choice_report),
    [REPORT_NODE] = sizeof(uint64_t),
    [REPORT_PICK] = sizeof(struct pick_report),
    [REPORT_CONNECT] = 0,
    [REPORT_WAITING] = sizeof(struct text_report),
    [REPORT_LOST] = sizeof(uint32_t),
    [REPORT_FAILED] = sizeof(struct text_report),
    [REPORT_FATAL] = sizeof(struct text_report),
    [REPORT_SHARING] = sizeof(struct text_report),
    [REPORT_REFUSED] = sizeof(struct text_report),
    [REPORT_PACKET] = sizeof(struct packet_report),
    [REPORT_CURSOR] = sizeof(struct cursor_report),
    [REPORT_LINKED] = 0,
    [REPORT_SCREENSHOT] = sizeof(uint32_t),
    [REPORT_OVERDUE] = sizeof(struct overdue_report),
};

void report_reader_finish(struct report_reader *reader)
{
    free(reader->bytes);
    *reader = (struct report_reader){0};
}

ssize_t report_reader_fill(struct report_reader *reader, int fd)
{
    if (reader->start) {
        memmove(reader->bytes, reader->bytes + reader->start, reader->end - reader->start);
        reader->end -= reader->start;
        reader->start = 0;
    }
    if (reader->capacity - reader->end < READ_SIZE) {
        size_t capacity = 2 * reader->end + READ_SIZE;
        uint8_t *bytes = realloc(reader->bytes, capacity);
        if (!bytes)
            return -1;
        reader->bytes = bytes;
        reader->capacity = capacity;
    }
    ssize_t got = read(fd, reader->bytes + reader->end, reader->capacity - reader->end);
    reader->end += got > 0 ? got : 0;
    return got;
}

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static void terminate_strings(struct report *report)
{
    if (report->type == REPORT_CHOICE) {
        struct choice_report *choice = &report->choice;
        TERMINATE(choice->route);
        TERMINATE(choice->encoder);
        TERMINATE(choice->device);
        for (int i = 0; i < CANDIDATES_MAX; i++) {
            TERMINATE(choice->skipped.entries[i].name);
            TERMINATE(choice->skipped.entries[i].reason);
        }
    } else if (report->type == REPORT_PICK) {
        TERMINATE(report->pick.route);
        TERMINATE(report->pick.encoder);
    } else if (report->type == REPORT_OVERDUE) {
        TERMINATE(report->overdue.culprit);
    } else if (body_sizes[report->type] == sizeof report->text) {
        TERMINATE(report->text.culprit);
        TERMINATE(report->text.text);
    }
}

static bool is_valid(const struct packet_report *packet)
{
    return packet->codec >= 0 && packet->codec < CODEC_COUNT &&
           min_int(packet->width, packet->height) > 0 &&
           max_int(packet->width, packet->height) <= PICTURE_MAX &&
           (packet->depth == 8 || packet->depth == 10) && packet->matrix >= 0 &&
           packet->matrix <= MATRIX_BT601;
}

static bool cursor_is_valid(const struct cursor_report *cursor, size_t size)
{
    return min_int(cursor->width, cursor->height) >= 0 &&
           max_int(cursor->width, cursor->height) <= CURSOR_MAX &&
           min_int(cursor->source_width, cursor->source_height) > 0 &&
           max_int(cursor->source_width, cursor->source_height) <= PICTURE_MAX &&
           (!size || size == (size_t)cursor->width * cursor->height * PIXEL_BYTES);
}

static bool has_valid_size(const struct report_header *header)
{
    size_t fixed = body_sizes[header->type];
    bool needs_data = header->type == REPORT_PACKET || header->type == REPORT_SCREENSHOT;
    if (needs_data || header->type == REPORT_CURSOR)
        return header->size >= fixed + needs_data && header->size <= PACKET_MAX;
    return header->size == fixed;
}

struct video_packet report_video_packet(const struct report *report)
{
    const struct packet_report *packet = &report->packet;
    return (struct video_packet){
        .data = report->data,
        .size = report->size,
        .keyframe = packet->keyframe != 0,
        .after_loss = packet->after_loss != 0,
        .format.codec = packet->codec,
        .format.picture = {.width = packet->width,
                           .height = packet->height,
                           .depth = packet->depth,
                           .full_chroma = packet->full_chroma != 0,
                           .matrix = packet->matrix,
                           .full_range = packet->full_range != 0},
        // A repeat has only `drawn`, as the time that it stands for.
        .times = packet->times.arrived ? packet->times : (struct frame_times){0},
        .number = packet->number,
    };
}

enum report_outcome report_reader_next(struct report_reader *reader, struct report *report)
{
    struct report_header header;
    size_t available = reader->end - reader->start;
    if (available < sizeof header)
        return REPORT_INCOMPLETE;
    const uint8_t *body = reader->bytes + reader->start + sizeof header;
    memcpy(&header, body - sizeof header, sizeof header);
    if (header.type >= ARRAY_SIZE(body_sizes) || !has_valid_size(&header))
        return REPORT_INVALID;
    size_t fixed = body_sizes[header.type];
    if (available - sizeof header < header.size)
        return REPORT_INCOMPLETE;

    report->type = header.type;
    report->stream = header.stream;
    report->counts = header.counts;
    memcpy(&report->choice, body, fixed);
    if ((header.type == REPORT_PACKET && !is_valid(&report->packet)) ||
        (header.type == REPORT_CURSOR && !cursor_is_valid(&report->cursor, header.size - fixed)))
        return REPORT_INVALID;
    terminate_strings(report);
    report->data = body + fixed;
    report->size = header.size - fixed;
    reader->start += sizeof header + header.size;
    return REPORT_READ;
}
