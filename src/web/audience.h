// All viewers: who may join, and what they demand together. On the server's thread.
#pragma once

#include "web/viewer.h"

// Starts zeroed, but for the hub.
struct audience {
    struct hub *hub;
    struct viewer *viewers[VIEWERS_MAX];
    int count;
    unsigned joined; // ever
};

// Judges a channel's first message. Returns NULL, having closed the channel, if it may not join.
struct viewer *audience_admit(struct audience *audience, struct channel *channel,
                              const char *address, const struct message *message);
// Destroys it.
void audience_remove(struct audience *audience, struct viewer *viewer);

void audience_offer(struct audience *audience, struct letter *letter);

// The hub has a new notice. Those whose token is gone are closed.
void audience_heed_notice(struct audience *audience);

// Tends each viewer, and brings the hub's census up to date.
void audience_tend(struct audience *audience, int64_t now);
