#include "engine/share/readers.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/log.h"

void readers_add(struct readers *readers, int socket)
{
    struct reader reader = {socket};
    if (readers->count < READERS_ROOM)
        readers->list[readers->count++] = reader;
    else
        reader_finish(&reader, "too many earlier readers have not hung up");
}

// The last one takes its place, so loops that call this run backwards.
static void drop(struct readers *readers, struct reader *reader, const char *reason)
{
    reader_finish(reader, reason);
    *reader = readers->list[--readers->count];
}

static void turn_away(struct readers *readers, struct reader *reader, const struct error *error)
{
    readers->known_to_work = false;
    readers->report(readers->data, error->text);
    drop(readers, reader, error->text);
}

static bool is_due(const struct reader *reader, uint64_t number)
{
    return !reader->has_lease && reader->number < number;
}

// Those who have a lease keep it.
static void give_up(struct readers *readers, uint64_t number, const struct error *error)
{
    for (int i = readers->count; i-- > 0;) {
        if (is_due(&readers->list[i], number))
            turn_away(readers, &readers->list[i], error);
    }
    pool_finish(&readers->pool);
}

static bool copy(struct readers *readers, const struct retained_picture *picture,
                 struct error *error)
{
    CUdeviceptr targets[READERS_ROOM];
    int count = 0;
    if (!pool_follow(&readers->pool, picture->cuda, error))
        return false;
    for (int i = readers->count; i-- > 0;) {
        struct reader *reader = &readers->list[i];
        if (!is_due(reader, picture->number))
            continue;
        if (reader_prepare(reader, &readers->pool, &picture->slot->layout, error))
            targets[count++] = reader->buffer.memory;
        else
            turn_away(readers, reader, error);
    }
    return pool_fill(&readers->pool, picture->slot, targets, count, error);
}

static void lease(struct readers *readers, const struct retained_picture *picture,
                  const struct slot_layout *layout)
{
    for (int i = readers->count; i-- > 0;) {
        struct reader *reader = &readers->list[i];
        if (!is_due(reader, picture->number))
            continue;
        if (!reader->number && !readers->known_to_work) {
            readers->known_to_work = true;
            readers->report(readers->data, "");
        }
        if (!reader_lease(reader, layout, picture->number, picture->time))
            drop(readers, reader, NULL);
    }
}

// The oldest picture that a reader with no lease has seen. UINT64_MAX: there is no such reader.
static uint64_t oldest_seen(const struct readers *readers)
{
    uint64_t oldest = UINT64_MAX;
    for (int i = 0; i < readers->count; i++) {
        if (is_due(&readers->list[i], oldest))
            oldest = readers->list[i].number;
    }
    return oldest;
}

// Returns whether to try again at once.
static bool serve(struct readers *readers)
{
    struct retained_picture picture;
    struct error error;
    uint64_t seen = oldest_seen(readers);
    if (seen == UINT64_MAX || !retained_begin_read(readers->retained, seen, &picture))
        return false;
    if (!picture.cuda && !readers->pool.cuda) {
        retained_end_read(readers->retained); // this takes too long to keep the slot
        if (!pool_open(&readers->pool, &readers->gpu, &error))
            give_up(readers, picture.number, &error);
        return true;
    }

    struct slot_layout layout = picture.slot->layout;
    bool copied = copy(readers, &picture, &error);
    bool whole = retained_end_read(readers->retained);
    if (!copied)
        give_up(readers, picture.number, &error);
    else if (whole)
        lease(readers, &picture, &layout);
    return true;
}

static void listen_to(struct readers *readers, struct reader *reader)
{
    struct error error;
    if (reader_listen(reader, &error))
        return;
    if (error.text[0])
        log_warning("disconnecting a reader of shared frames: %s", error.text);
    drop(readers, reader, error.text[0] ? error.text : NULL);
}

void readers_turn(struct readers *readers)
{
    bool again = serve(readers);
    int count = readers->count;
    if (count == 0)
        pool_finish(&readers->pool);

    struct pollfd waits[READERS_ROOM + 1];
    for (int i = 0; i <= count; i++) {
        int fd = i < count ? readers->list[i].socket : readers->retained->wake;
        waits[i] = (struct pollfd){fd, POLLIN};
    }
    poll(waits, count + 1, again ? 0 : -1);
    if (waits[count].revents)
        eventfd_read(waits[count].fd, &(eventfd_t){0});
    for (int i = count; i-- > 0;) {
        if (waits[i].revents)
            listen_to(readers, &readers->list[i]);
    }
}
