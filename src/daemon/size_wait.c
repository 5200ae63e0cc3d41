#include "daemon/size_wait.h"

#define PATIENCE (2 * SECOND)

void size_wait_init(struct size_wait *wait, sd_event *loop)
{
    timer_init(&wait->timer, loop, wait->want_keyframe, wait->data);
}

void size_wait_finish(struct size_wait *wait)
{
    timer_finish(&wait->timer);
}

void size_wait_start(struct size_wait *wait, struct size size)
{
    wait->size = size;
    wait->until = clock_now() + PATIENCE;
    timer_start(&wait->timer, PATIENCE);
}

bool size_wait_passes(struct size_wait *wait, const struct video_packet *packet)
{
    const struct slot_format *picture = &packet->format.picture;
    // An odd side is made even for the encoder.
    bool has_size =
        abs(picture->width - wait->size.width) < 2 && abs(picture->height - wait->size.height) < 2;
    if (wait->until && packet->keyframe && (has_size || clock_now() >= wait->until)) {
        wait->until = 0;
        timer_stop(&wait->timer);
    }
    return !wait->until;
}
