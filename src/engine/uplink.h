// The engine's reports to the daemon. Any thread may send.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "encode/encoder.h"
#include "engine/protocol.h"

struct uplink {
    int socket;
    pthread_mutex_t lock;
    atomic_uint_fast64_t captured, dropped, refused; // go with every report
};

void uplink_send(struct uplink *uplink, enum report_type type, const void *body, size_t size);
void uplink_send_text(struct uplink *uplink, enum report_type type, const char *text);
void uplink_send_packet(struct uplink *uplink, const struct packet *packet,
                        const struct video_format *format, const struct frame_times *times);

// Sends REPORT_FAILED or REPORT_FATAL and ends the process on the spot. A driver that has failed
// may hang when it is asked to clean up, and the kernel does that better.
_Noreturn void uplink_quit(struct uplink *uplink, enum report_type type, const char *culprit,
                           const struct error *error);
