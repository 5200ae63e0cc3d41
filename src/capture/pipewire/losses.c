#include "capture/pipewire/losses.h"

void losses_add_buffer(struct losses *losses, const struct pw_buffer *buffer)
{
    if (losses->count < LOSSES_POOL_MAX)
        losses->pool[losses->count++] = buffer;
}

void losses_remove_buffer(struct losses *losses, const struct pw_buffer *buffer)
{
    for (int i = 0; i < losses->count; i++) {
        if (losses->pool[i] == buffer)
            losses->pool[i] = losses->pool[--losses->count];
    }
}

static int64_t time_of(const struct pw_buffer *buffer)
{
    const struct spa_meta_header *header =
        spa_buffer_find_meta_data(buffer->buffer, SPA_META_Header, sizeof *header);
    return header ? header->pts : 0;
}

// Mutter marks a buffer that has only a cursor as corrupted.
static bool is_picture(const struct pw_buffer *buffer)
{
    const struct spa_buffer *spa = buffer->buffer;
    return spa->n_datas && !(spa->datas[0].chunk->flags & SPA_CHUNK_FLAG_CORRUPTED);
}

const struct pw_buffer *losses_next(struct losses *losses, const struct pw_buffer *arrived)
{
    const struct pw_buffer *oldest = NULL;
    int64_t oldest_time = time_of(arrived);
    for (int i = 0; i < losses->count; i++) {
        int64_t time = time_of(losses->pool[i]);
        if (time > losses->last_buffer && time < oldest_time) {
            oldest = losses->pool[i];
            oldest_time = time;
        }
    }
    losses->last_buffer = oldest_time;
    return oldest;
}

bool losses_has_newer_picture(const struct losses *losses, const struct pw_buffer *buffer)
{
    for (int i = 0; i < losses->count; i++) {
        if (time_of(losses->pool[i]) > time_of(buffer) && is_picture(losses->pool[i]))
            return true;
    }
    return false;
}
