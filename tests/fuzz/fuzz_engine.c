// Whatever an engine sends, and in whatever pieces, the reports that are let through are whole and
// leave a status that can be told.
#include <sys/socket.h>

#include "base/text.h"
#include "daemon/stream/stream.h"
#include "fuzz.h"

enum {
    BODY_MAX = 1 << 14
};

// In place of the supervisor's: there is no engine to tell.
void supervisor_send(UNUSED struct supervisor *supervisor, UNUSED const struct command *command,
                     UNUSED int fd)
{
}

static void check_packet(struct stream *stream, const struct report *report)
{
    struct video_packet packet = report_video_packet(report);
    const struct slot_format *picture = &packet.format.picture;
    REQUIRE(report->size > 0 && codec_name(packet.format.codec));
    REQUIRE(min_int(picture->width, picture->height) > 0);
    REQUIRE(max_int(picture->width, picture->height) <= PICTURE_MAX);
    UNUSED volatile uint8_t last = report->data[report->size - 1];
    stream_deliver(stream, report);
}

static void check_report(struct stream *stream, const struct report *report)
{
    switch (report->type) {
    case REPORT_CHOICE:
        REQUIRE(IS_STRING(report->choice.route) && IS_STRING(report->choice.encoder));
        REQUIRE(IS_STRING(report->choice.device));
        stream->choice = report->choice;
        break;
    case REPORT_PICK:
        REQUIRE(IS_STRING(report->pick.route) && IS_STRING(report->pick.encoder));
        break;
    case REPORT_WAITING:
    case REPORT_FAILED:
    case REPORT_FATAL:
    case REPORT_SHARING:
    case REPORT_REFUSED:
        REQUIRE(IS_STRING(report->text.culprit) && IS_STRING(report->text.text));
        TEXT_COPY(stream->refusal.text, report->text.text);
        stream->state = STREAM_REFUSED;
        break;
    case REPORT_PACKET:
        check_packet(stream, report);
        break;
    case REPORT_CURSOR:
        REQUIRE(max_int(report->cursor.width, report->cursor.height) <= CURSOR_MAX);
        REQUIRE(!report->size ||
                report->size == (size_t)report->cursor.width * report->cursor.height * PIXEL_BYTES);
        break;
    default:
        break;
    }
}

// Its size is mostly that of some report, and its body that long.
static size_t take_report(struct input *input, struct report_header *header)
{
    static const uint32_t sizes[] = {0,
                                     sizeof(uint64_t),
                                     sizeof(struct choice_report),
                                     sizeof(struct pick_report),
                                     sizeof(struct text_report),
                                     sizeof(struct packet_report),
                                     sizeof(struct cursor_report)};
    header->type = take_number(input);
    header->size = sizes[take_byte(input) % ARRAY_SIZE(sizes)];
    header->size += take_number(input);
    size_t size = header->size % BODY_MAX;
    take_block(input, header + 1, size);
    return sizeof *header + size;
}

// Returns whether the reader would go on.
static bool deliver(struct report_reader *reader, struct stream *stream, const void *piece,
                    size_t size)
{
    static int ends[2];
    REQUIRE(ends[1] || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(write(ends[1], piece, size) == (ssize_t)size);
    REQUIRE(size == 0 || report_reader_fill(reader, ends[0]) == (ssize_t)size);
    struct report report;
    enum report_outcome outcome;
    while ((outcome = report_reader_next(reader, &report)) == REPORT_READ)
        check_report(stream, &report);
    return outcome == REPORT_INCOMPLETE;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    static struct host host;
    REQUIRE(host.loop || sd_event_new(&host.loop) >= 0);
    struct stream *stream = stream_create(&host, &(struct subscriber){.params.fps = {60, 1}});
    struct report_reader reader = {0};
    struct report_header *header = allocate(sizeof *header + BODY_MAX);
    for (bool going = true; going && input.left;) {
        size_t whole = take_report(&input, header), first = take_number(&input) % whole;
        going = deliver(&reader, stream, header, first) &&
                deliver(&reader, stream, (const uint8_t *)header + first, whole - first);
    }
    json_auto_t *told = stream_to_json(stream);
    REQUIRE(json_dumpb(told, NULL, 0, 0) > 0 && json_object_get(told, "skipped"));
    stream_destroy(stream);
    report_reader_finish(&reader);
    free(header);
    return 0;
}
