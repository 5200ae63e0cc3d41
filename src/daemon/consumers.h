// All the consumers as one: what comes from the engine goes to each, with the desktop's sound, and
// what they ask for is gathered for the daemon.
#pragma once

#include "capture/target.h"
#include "consumer/consumer.h"
#include "daemon/status.h"

struct consumers_events {
    void (*demand)(void *data, const struct demand *demand);
    void (*want_keyframe)(void *data);
    void (*ended)(void *data, bool failed); // none is left that could take the stream
    json_t *(*status)(void *data);
    void (*pass_reader)(void *data, int fd);
};

struct consumers_setup {
    // Ends with NULL. Those whose `configure` is hardest to undo come last.
    const struct consumer_type *const *types;
    sd_event *loop;
    const char *instance;
    struct desktop *desktop;
    struct status *status; // for counting their drops
    const struct consumers_events *events;
    void *data;
};

struct consumers;

struct consumers *consumers_create(const struct consumers_setup *setup);
void consumers_destroy(struct consumers *consumers);

// After a failure they are set as in `before`, which is NULL the first time.
bool consumers_configure(struct consumers *consumers, const struct config *config,
                         const struct config *before, struct error *error);

// NULL if `type` is not among them.
struct consumer *consumers_find(struct consumers *consumers, const struct consumer_type *type);
struct demand consumers_demand(struct consumers *consumers);
void consumers_describe(struct consumers *consumers, json_t *status);

// Sound comes from the same PipeWire as the picture. NULL: there is no desktop, and so no sound.
void consumers_set_target(struct consumers *consumers, const struct capture_target *target);

void consumers_write(struct consumers *consumers, const struct video_packet *packet);
void consumers_note_engine(struct consumers *consumers);
void consumers_note_state(struct consumers *consumers);
