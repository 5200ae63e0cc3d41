// The share thread's work: it listens to the readers, and gives each that is ready for a frame a
// copy of the newest.
#pragma once

#include "engine/share/protocol.h"
#include "engine/share/reader.h"
#include "engine/share/retained.h"

// Some that the daemon has sent away may not have hung up yet.
enum {
    READERS_ROOM = 2 * SHARE_READERS_MAX
};

// Starts with the first four members set, and all else zero.
struct readers {
    struct retained *retained;
    struct gpu_choice gpu; // for a context of its own
    // Why a reader could not be served, and "" when one is served again.
    void (*report)(void *data, const char *trouble);
    void *data;

    struct reader list[READERS_ROOM];
    int count;
    struct pool pool; // open only while there are readers
    bool known_to_work;
};

// Takes the descriptor.
void readers_add(struct readers *readers, int socket);

// Serves those who can be served, and then waits for a message or for `retained->wake`.
void readers_turn(struct readers *readers);
