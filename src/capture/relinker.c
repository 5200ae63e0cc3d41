#include "capture/relinker.h"

#include "base/clock.h"
#include "base/log.h"

// Also the least time between two resizes, each of which makes every window lay itself out.
#define CHECK_EVERY (100 * MILLISECOND)
// For a link's first picture. It doubles with each try, as the desktop may just be slow.
#define FIRST_PATIENCE (500 * MILLISECOND)

struct relinker {
    struct pw_loop *loop;
    struct capture *capture;
    const struct capture_target *target;

    struct spa_source *timer;
    int64_t patience; // 0 while all is well

    // Of the link.
    bool exists, has_picture, is_outdated;
    int64_t since;
};

static void check(void *data, UNUSED uint64_t expirations)
{
    struct relinker *relinker = data;
    if (relinker->exists && relinker->has_picture) {
        relinker->patience = relinker->is_outdated ? FIRST_PATIENCE : 0;
        if (!relinker->is_outdated)
            return;
        capture_renegotiate(relinker->capture);
    } else if (relinker->exists && clock_now() - relinker->since > relinker->patience) {
        log_debug("the link has brought no picture");
        relinker->patience *= 2;
        capture_renegotiate(relinker->capture);
    }
    struct timespec when = clock_timespec(CHECK_EVERY);
    pw_loop_update_timer(relinker->loop, relinker->timer, &when, NULL, false);
}

static void watch(struct relinker *relinker)
{
    if (relinker->patience)
        return;
    relinker->patience = FIRST_PATIENCE;
    struct timespec at_once = clock_timespec(1);
    pw_loop_update_timer(relinker->loop, relinker->timer, &at_once, NULL, false);
}

struct relinker *relinker_create(struct pw_loop *loop, struct capture *capture,
                                 const struct capture_target *target)
{
    struct relinker *relinker = NEW(struct relinker);
    *relinker = (struct relinker){loop, capture, .target = target};
    relinker->timer = pw_loop_add_timer(loop, check, relinker);
    if (relinker->timer)
        return relinker;
    free(relinker);
    return NULL;
}

void relinker_destroy(struct relinker *relinker)
{
    if (relinker)
        pw_loop_destroy_source(relinker->loop, relinker->timer);
    free(relinker);
}

void relinker_set_linked(struct relinker *relinker, bool linked)
{
    relinker->exists = linked;
    relinker->has_picture = relinker->is_outdated = false;
    relinker->since = clock_now();
}

// A node with a name is no desktop, and need not paint again for a new link.
void relinker_expect_picture(struct relinker *relinker)
{
    if (relinker->has_picture || relinker->target->name[0])
        return;
    relinker->since = clock_now();
    watch(relinker);
}

void relinker_note_picture(struct relinker *relinker)
{
    relinker->has_picture = true;
}

void relinker_resize(struct relinker *relinker)
{
    relinker->is_outdated = true;
    watch(relinker);
}
