#include "engine/share/sharer.h"

#include <sys/eventfd.h>

#include "base/clock.h"

#define COPY_TIMEOUT (10 * SECOND)

void sharer_init(struct sharer *sharer, const struct config *config,
                 void (*report)(void *data, const char *trouble), void *data)
{
    *sharer = (struct sharer){.readers = {&sharer->retained, config->gpu, report, data},
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    retained_init(&sharer->retained, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    // The usual trouble is worth knowing before a reader comes.
    struct error error;
    if (config->share_cuda && !cuda_driver_exists(&error))
        report(data, error.text);
}

// Returns whether the thread is to go on.
static bool take_arrivals(struct sharer *sharer)
{
    pthread_mutex_lock(&sharer->lock);
    for (int i = 0; i < sharer->arrival_count; i++)
        readers_add(&sharer->readers, sharer->arrivals[i]);
    sharer->arrival_count = 0;
    bool stopping = sharer->stopping;
    pthread_mutex_unlock(&sharer->lock);
    return !stopping;
}

static void *run(void *data)
{
    struct sharer *sharer = data;
    pthread_setname_np(pthread_self(), "share");
    while (take_arrivals(sharer))
        readers_turn(&sharer->readers);
    return NULL;
}

void sharer_stop(struct sharer *sharer)
{
    if (!sharer->running)
        return;
    pthread_mutex_lock(&sharer->lock);
    sharer->stopping = true;
    pthread_mutex_unlock(&sharer->lock);
    eventfd_write(sharer->retained.wake, 1);
    pthread_join(sharer->thread, NULL);
}

static bool hand_over(struct sharer *sharer, int socket)
{
    pthread_mutex_lock(&sharer->lock);
    bool has_room = sharer->arrival_count < READERS_ROOM;
    if (has_room)
        sharer->arrivals[sharer->arrival_count++] = socket;
    pthread_mutex_unlock(&sharer->lock);
    eventfd_write(sharer->retained.wake, 1);
    return has_room;
}

void sharer_add_reader(struct sharer *sharer, int socket)
{
    if (!sharer->running && sharer->retained.wake >= 0)
        sharer->running = pthread_create(&sharer->thread, NULL, run, sharer) == 0;
    if (!sharer->running)
        reader_finish(&(struct reader){socket}, "cannot start the thread that serves readers");
    else if (!hand_over(sharer, socket))
        reader_finish(&(struct reader){socket}, SHARE_BUSY);
}

bool sharer_check(struct sharer *sharer, int64_t awake_since, struct error *error)
{
    return earlier(retained_read_for(&sharer->retained), clock_now() - awake_since) <
               COPY_TIMEOUT ||
           fail(error, "hung: a frame was not copied for its readers within %d s",
                (int)(COPY_TIMEOUT / SECOND));
}
