// What the owner's viewer asks of the recorder, and is told about it.
#pragma once

#include "daemon/stream/host.h"

struct channel;

// All zero at first.
struct record_requests {
    int job;         // the recorder's, whose outcome is awaited; 0: none
    char action[16]; // that began it
    json_t *told;    // the recorder's state
};

void record_requests_finish(struct record_requests *requests);

// `action` is one of the recorder's. Files go where they do for a command with no path.
bool record_requests_begin(struct record_requests *requests, struct host *host, const char *action,
                           struct error *error);

// Sends the outcome once there is one, and the recorder's state when that is news.
void record_requests_tend(struct record_requests *requests, struct host *host,
                          struct channel *channel);
