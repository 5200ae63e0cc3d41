// Lets the share thread read the newest slot without holding it. The capture thread paints where
// it likes, and a copy that it has overtaken is thrown away. So it never waits for a copy, except
// before the slots are freed.
#pragma once

#include <pthread.h>

#include "cuda/context.h"
#include "picture/slot.h"

struct retained_picture {
    const struct slot *slot;
    const struct cuda *cuda; // the engine's context; NULL when it has none
    int64_t time;
    uint64_t number; // set by retained_publish
};

struct retained {
    int wake; // an eventfd, written when a picture that was asked for has come

    pthread_mutex_t lock; // for all below
    pthread_cond_t read_ended;
    struct retained_picture newest; // no slot: none now
    bool asked;
    const struct slot *read; // NULL: none
    int64_t read_since;
    bool overtaken;
};

void retained_init(struct retained *retained, int wake);

// The capture thread's: before it paints a slot, when that may be read, and before it frees any.
void retained_claim(struct retained *retained, const struct slot *slot);
void retained_publish(struct retained *retained, struct retained_picture picture);
void retained_withdraw(struct retained *retained);
// How long the current read has taken; 0 when there is none.
int64_t retained_read_for(struct retained *retained);

// The share thread's. Without a picture newer than number `seen`, it returns false, and `wake` is
// written once there is one. Else the picture's slot and context last until the read is ended.
bool retained_begin_read(struct retained *retained, uint64_t seen,
                         struct retained_picture *picture);
// Returns whether the slot was left alone meanwhile.
bool retained_end_read(struct retained *retained);
