#include "engine/share/retained.h"

#include <sys/eventfd.h>

#include "base/clock.h"

void retained_init(struct retained *retained, int wake)
{
    *retained = (struct retained){wake, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void retained_claim(struct retained *retained, const struct slot *slot)
{
    pthread_mutex_lock(&retained->lock);
    retained->overtaken |= retained->read == slot;
    if (retained->newest.slot == slot)
        retained->newest.slot = NULL;
    pthread_mutex_unlock(&retained->lock);
}

void retained_publish(struct retained *retained, struct retained_picture picture)
{
    pthread_mutex_lock(&retained->lock);
    picture.number = retained->newest.number + 1;
    retained->newest = picture;
    bool asked = retained->asked;
    retained->asked = false;
    pthread_mutex_unlock(&retained->lock);
    if (asked)
        eventfd_write(retained->wake, 1);
}

void retained_withdraw(struct retained *retained)
{
    pthread_mutex_lock(&retained->lock);
    retained->newest.slot = NULL;
    while (retained->read)
        pthread_cond_wait(&retained->read_ended, &retained->lock);
    pthread_mutex_unlock(&retained->lock);
}

int64_t retained_read_for(struct retained *retained)
{
    pthread_mutex_lock(&retained->lock);
    int64_t time = retained->read ? clock_now() - retained->read_since : 0;
    pthread_mutex_unlock(&retained->lock);
    return time;
}

bool retained_begin_read(struct retained *retained, uint64_t seen, struct retained_picture *picture)
{
    pthread_mutex_lock(&retained->lock);
    *picture = retained->newest;
    bool is_new = picture->slot && picture->number > seen;
    retained->asked = !is_new;
    retained->read = is_new ? picture->slot : NULL;
    retained->read_since = clock_now();
    retained->overtaken = false;
    pthread_mutex_unlock(&retained->lock);
    return is_new;
}

bool retained_end_read(struct retained *retained)
{
    pthread_mutex_lock(&retained->lock);
    bool whole = !retained->overtaken;
    retained->read = NULL;
    pthread_mutex_unlock(&retained->lock);
    pthread_cond_signal(&retained->read_ended);
    return whole;
}
