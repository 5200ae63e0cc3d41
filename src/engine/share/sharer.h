// The engine's side of `[share] cuda`: a thread that serves the readers, started for the first of
// them. All calls are the capture thread's, which also keeps `retained` up to date.
#pragma once

#include "config/config.h"
#include "engine/share/readers.h"

struct sharer {
    struct retained retained;
    struct readers readers; // the thread's
    pthread_t thread;
    bool running;

    pthread_mutex_t lock; // for all below
    int arrivals[READERS_ROOM];
    int arrival_count;
    bool stopping;
};

// It must not move afterwards. `report` is that of struct readers; either thread calls it.
void sharer_init(struct sharer *sharer, const struct config *config,
                 void (*report)(void *data, const char *trouble), void *data);

// Frees nothing that a reader may have mapped, and hangs up on nobody: the next engine goes on with
// them. So the sharer has to last as long as the process.
void sharer_stop(struct sharer *sharer);

// Takes the descriptor.
void sharer_add_reader(struct sharer *sharer, int socket);

// Fails if a copy has hung. The time before `awake_since` is not counted.
bool sharer_check(struct sharer *sharer, int64_t awake_since, struct error *error);
