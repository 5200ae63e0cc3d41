#include "daemon/output/stored_packet.h"

#include <string.h>

static struct stored_packet *create(bool is_video, size_t bytes)
{
    struct stored_packet *stored = or_abort(malloc(sizeof *stored + bytes));
    *stored =
        (struct stored_packet){.holders = 1, .size = sizeof *stored + bytes, .is_video = is_video};
    return stored;
}

struct stored_packet *store_video(const struct video_packet *packet)
{
    struct stored_packet *stored = create(true, packet->size);
    stored->video = *packet;
    stored->video.data = memcpy(stored->bytes, packet->data, packet->size);
    return stored;
}

struct stored_packet *store_sound(const struct sound_packet *packet, bool with_samples)
{
    size_t size = with_samples * sizeof(float) * SOUND_FRAMES * packet->channels;
    struct stored_packet *stored = create(false, size + packet->opus_size);
    stored->sound = *packet;
    stored->sound.samples = with_samples ? memcpy(stored->bytes, packet->samples, size) : NULL;
    stored->sound.opus = memcpy(stored->bytes + size, packet->opus, packet->opus_size);
    return stored;
}

void stored_packet_release(struct stored_packet *packet)
{
    if (--packet->holders == 0)
        free(packet);
}

struct excerpt *excerpt_create(const struct queue *queue, int64_t end)
{
    struct excerpt *excerpt =
        allocate(sizeof *excerpt + queue->count * sizeof(struct stored_packet *));
    excerpt->end = end;
    for (struct queue_item *item = queue->first; item; item = item->next) {
        struct stored_packet *packet = (struct stored_packet *)item;
        packet->holders++;
        excerpt->packets[excerpt->count++] = packet;
    }
    return excerpt;
}

void excerpt_destroy(struct excerpt *excerpt)
{
    for (size_t i = 0; excerpt && i < excerpt->count; i++)
        stored_packet_release(excerpt->packets[i]);
    free(excerpt);
}
