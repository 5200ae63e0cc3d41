// One reader, as the engine sees it. It has a buffer to itself, which is either leased to it or
// waits for the next picture. So no reader can hold up another. For the share thread alone.
#pragma once

#include "engine/share/pool.h"

struct reader {
    int socket;      // the daemon has it too, and passes it on to the next engine
    bool has_lease;  // on the picture that it was sent last
    uint64_t number; // of that picture; 0: none yet
    int outdated;    // how many of its messages were for earlier engines
    struct pool_buffer buffer;
    struct pool_buffer retired; // it may have this mapped until it gives its next frame back
};

// Hangs up, with a reason unless that is NULL, and frees the buffers.
void reader_finish(struct reader *reader, const char *reason);

// Takes one message, if there is one. Returns false when the reader has to go: the error is then
// empty if it has left by itself.
bool reader_listen(struct reader *reader, struct error *error);

// These two are for a reader with no lease. The first gives it a buffer for such a picture, and
// the second leases it that, once it is filled. It returns false if the reader is not listening.
bool reader_prepare(struct reader *reader, const struct pool *pool,
                    const struct slot_layout *layout, struct error *error);
bool reader_lease(struct reader *reader, const struct slot_layout *layout, uint64_t number,
                  int64_t time);
