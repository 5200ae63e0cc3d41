#include "daemon/moonlight/media/video.h"

#include <math.h>

#include "base/bytes.h"

// Frames leave at this many times their bitrate, so that one takes a small part of its interval.
#define HASTE 8.0
// In bits a second. The upper stays below what gigabit Ethernet carries.
#define RATE_MIN 20e6
#define RATE_MAX 800e6
#define BATCH_TIME (2 * MILLISECOND)
// A timer may be this late, which the next batches make up for.
#define LATENESS MILLISECOND

enum {
    ENVELOPE = IV_SIZE + 4 + TAG_SIZE // with the frame's number
};

struct queued_frame {
    struct queue_item item;
    struct outgoing_frame frame;
    int64_t encoded; // 0: it repeats a picture, or has begun to leave
    bool has_begun;
    uint8_t data[];
};

static size_t datagram_size(const struct video_sender *sender)
{
    return ENVELOPE + sender->packetizer.size;
}

static double bytes_a_second(const struct video_sender *sender)
{
    double total = sender->budget->total;
    return fmax(fmin(fmax(HASTE * total, RATE_MIN), RATE_MAX), 1.5 * total) / 8;
}

// With packets of the first frame. It stays empty when that has no more.
static void fill_batch(struct video_sender *sender, struct queued_frame *first)
{
    struct packetizer *packetizer = &sender->packetizer;
    if (!first->has_begun) {
        first->has_begun = true;
        packetizer_begin(packetizer, &first->frame);
        sender->budget->tally.packets += packetizer->pieces;
    }
    size_t size = datagram_size(sender);
    double bytes = fmin(bytes_a_second(sender) * BATCH_TIME / SECOND, BATCH_BYTES);
    // A frame's first packet does not wait for the others to be encrypted.
    int most = first->encoded ? 1 : clamp_int((int)(bytes / (double)size), 1, BATCH_MAX);
    const uint8_t *packet = NULL;
    sender->batch_count = sender->batch_sent = 0;
    while (sender->batch_count < most && (packet = packetizer_next(packetizer))) {
        uint8_t *datagram = sender->batch + sender->batch_count++ * size;
        cipher_make_iv(datagram, cipher_next_video_counter(), "\0V");
        put_le(datagram + IV_SIZE, 4, first->frame.number);
        cipher_seal(sender->cipher, datagram, packet, packetizer->size, datagram + IV_SIZE + 4);
    }
}

static void send_batch(struct video_sender *sender, int64_t now)
{
    size_t size = datagram_size(sender);
    int count = sender->batch_count - sender->batch_sent;
    int sent = udp_send(sender->path, sender->batch + sender->batch_sent * size, size, count);
    double bytes = (double)(sent * size);
    sender->batch_sent += sent;
    sender->budget->tally.bytes += bytes;
    sender->next_batch = sent < count ? now + MILLISECOND
                                      : later(sender->next_batch, now - LATENESS) +
                                            (int64_t)(bytes * SECOND / bytes_a_second(sender));
}

static void send_what_is_due(void *data)
{
    struct video_sender *sender = data;
    int64_t now = clock_now();
    for (struct queued_frame *first; (first = (struct queued_frame *)sender->frames.first);) {
        if (sender->batch_sent == sender->batch_count)
            fill_batch(sender, first);
        if (!sender->batch_count) {
            free(queue_pop(&sender->frames));
            sender->frame_sent(sender->data);
            continue;
        }
        if (sender->next_batch > now) {
            timer_start(&sender->timer, sender->next_batch - clock_now());
            return;
        }
        send_batch(sender, now);
        if (first->encoded)
            samples_add(sender->delays, clock_now() - first->encoded);
        first->encoded = 0;
    }
}

// Clients look for a keyframe's first slice in its first packet, and throw away any SEI before it.
// An encoder's note of its settings may be longer than a packet, so those are left out here.
static size_t copy_frame(uint8_t *copy, const struct video_packet *packet)
{
    const uint8_t *at = packet->data, *end = at + packet->size, *start = copy;
    bool is_h264 = packet->format.codec == CODEC_H264;
    while (packet->keyframe && packet->format.codec != CODEC_AV1) {
        const uint8_t *code = memmem(at, end - at, "\0\0\1", 3);
        int type = !code || end - code < 4 ? 1 : is_h264 ? code[3] & 31 : code[3] >> 1 & 63;
        bool is_slice = is_h264 ? type <= 5 : type < 32;
        const uint8_t *next = is_slice ? NULL : memmem(code + 4, end - code - 4, "\0\0\1", 3);
        if (!next)
            break;
        next -= next[-1] == 0; // a start code may have a third zero
        if (type != (is_h264 ? 6 : 39))
            copy = mempcpy(copy, at, next - at);
        at = next;
    }
    return (uint8_t *)mempcpy(copy, at, end - at) - start;
}

bool video_sender_add(struct video_sender *sender, const struct video_packet *packet,
                      uint32_t number)
{
    if (packet->size > packetizer_frame_max(&sender->packetizer))
        return false;
    int64_t delay = packet->times.arrived > 0 ? clock_now() - packet->times.arrived : 0;
    struct queued_frame *queued = allocate(sizeof *queued + packet->size);
    sender->start = sender->start ? sender->start : packet->time;
    queued->encoded = packet->times.encoded > 0 ? packet->times.encoded : 0;
    queued->frame = (struct outgoing_frame){
        .number = number,
        .time = (uint32_t)((packet->time - sender->start) / MICROSECOND * 9 / 100),
        .delay = (uint16_t)earlier(later(delay, 0) / (100 * MICROSECOND), UINT16_MAX),
        .mark = packet->keyframe     ? MARK_KEYFRAME
                : packet->after_loss ? MARK_AFTER_LOSS
                                     : MARK_ORDINARY,
        .loss = sender->budget->loss,
        .data = queued->data,
        .size = copy_frame(queued->data, packet),
    };
    queue_push(&sender->frames, &queued->item, 0);
    send_what_is_due(sender);
    return true;
}

bool video_sender_is_behind(const struct video_sender *sender)
{
    return sender->frames.count > 2;
}

void video_sender_init(struct video_sender *sender, sd_event *loop)
{
    packetizer_init(&sender->packetizer, sender->budget->asked->packet_size);
    sender->batch = allocate(BATCH_BYTES);
    timer_init(&sender->timer, loop, send_what_is_due, sender);
}

void video_sender_finish(struct video_sender *sender)
{
    while (sender->frames.count)
        free(queue_pop(&sender->frames));
    timer_finish(&sender->timer);
    packetizer_finish(&sender->packetizer);
    free(sender->batch);
}
