#include "daemon/consumers.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "output/output.h"

#define CHECK_INTERVAL (200 * MILLISECOND)
// Keyframes are large, and every consumer gets them.
#define CATCH_UP_INTERVAL SECOND

struct consumers {
    struct status *status;
    const struct consumers_events *events;
    void *data;
    struct timer check;
    int64_t last_catch_up;

    char record_path[PATH_MAX]; // as in the config
    struct output *recording;   // NULL: none
    bool has_begun;
};

static void check(void *data)
{
    struct consumers *consumers = data;
    if (!consumers->recording)
        return;
    int failure = output_failure(consumers->recording);
    if (failure) {
        struct error reason;
        error_set(&reason, "cannot write to %s: %s", output_path(consumers->recording),
                  strerror(failure));
        consumers->events->ended(consumers->data, failure == EPIPE ? NULL : reason.text);
        return;
    }
    if (output_wants_keyframe(consumers->recording) &&
        clock_now() - consumers->last_catch_up >= CATCH_UP_INTERVAL) {
        consumers->last_catch_up = clock_now();
        consumers->events->want_keyframe(consumers->data);
    }
    timer_start(&consumers->check, CHECK_INTERVAL);
}

struct consumers *consumers_create(sd_event *loop, struct status *status,
                                   const struct consumers_events *events, void *data)
{
    struct consumers *consumers = NEW(struct consumers);
    *consumers = (struct consumers){status, events, .data = data};
    timer_init(&consumers->check, loop, check, consumers);
    return consumers;
}

void consumers_destroy(struct consumers *consumers)
{
    if (!consumers)
        return;
    timer_finish(&consumers->check);
    output_destroy(consumers->recording);
    free(consumers);
}

bool consumers_configure(struct consumers *consumers, const struct config *config,
                         struct error *error)
{
    if (strcmp(config->record_path, consumers->record_path) == 0)
        return true;
    struct output *recording = NULL;
    if (config->record_path[0] && !(recording = output_create(config->record_path, error)))
        return false;
    output_destroy(consumers->recording);
    consumers->recording = recording;
    consumers->has_begun = false;
    TEXT_COPY(consumers->record_path, config->record_path);

    const char *path = consumers->status->recording = recording ? output_path(recording) : NULL;
    if (path) {
        log_info("recording to %s", strcmp(path, "-") == 0 ? "standard output" : path);
        timer_start(&consumers->check, CHECK_INTERVAL);
        consumers->events->want_keyframe(consumers->data);
    }
    return true;
}

bool consumers_exist(const struct consumers *consumers)
{
    return consumers->recording != NULL;
}

void consumers_write(struct consumers *consumers, const uint8_t *bytes, size_t size, bool keyframe)
{
    consumers->has_begun |= keyframe;
    if (consumers->recording && consumers->has_begun)
        consumers->status->counts.dropped +=
            !output_write(consumers->recording, bytes, size, keyframe);
}
