#include "engine/uplink.h"

#include <sys/uio.h>

#include "base/io.h"
#include "base/text.h"

// Errors are left to the reader of orders, which sees the same socket close.
static void send_parts(struct uplink *uplink, enum report_type type, struct iovec body,
                       struct iovec rest)
{
    pthread_mutex_lock(&uplink->lock);
    struct report_header header = {
        type, body.iov_len + rest.iov_len, {uplink->captured, uplink->dropped, uplink->refused}};
    struct iovec parts[] = {{&header, sizeof header}, body, rest};
    // One call as a rule, so that the daemon wakes once.
    ssize_t result = writev(uplink->socket, parts, ARRAY_SIZE(parts));
    size_t sent = result > 0 ? result : 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (sent < parts[i].iov_len)
            write_all(uplink->socket, (char *)parts[i].iov_base + sent, parts[i].iov_len - sent);
        sent -= sent < parts[i].iov_len ? sent : parts[i].iov_len;
    }
    pthread_mutex_unlock(&uplink->lock);
}

void uplink_send(struct uplink *uplink, enum report_type type, const void *body, size_t size)
{
    send_parts(uplink, type, (struct iovec){(void *)body, size}, (struct iovec){0});
}

static void send_text(struct uplink *uplink, enum report_type type, const char *culprit,
                      const char *text)
{
    struct text_report report = {0};
    TEXT_COPY(report.culprit, culprit);
    TEXT_COPY(report.text, text);
    uplink_send(uplink, type, &report, sizeof report);
}

void uplink_send_text(struct uplink *uplink, enum report_type type, const char *text)
{
    send_text(uplink, type, "", text);
}

void uplink_send_packet(struct uplink *uplink, const struct packet *packet,
                        const struct video_format *format, const struct frame_times *times)
{
    const struct slot_format *picture = &format->picture;
    struct packet_report report = {
        *times,          packet->keyframe, format->codec,        picture->width,
        picture->height, picture->depth,   picture->full_chroma, picture->matrix};
    send_parts(uplink, REPORT_PACKET, (struct iovec){&report, sizeof report},
               (struct iovec){(void *)packet->data, packet->size});
}

void uplink_quit(struct uplink *uplink, enum report_type type, const char *culprit,
                 const struct error *error)
{
    send_text(uplink, type, error->from_desktop ? "" : culprit, error->text);
    _exit(EXIT_FAILURE);
}
