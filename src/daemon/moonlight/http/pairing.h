// A client shows a PIN and waits. Once the user has given that to the host, each side proves in
// three more requests that it knows it, and only then is the client's certificate trusted.
#pragma once

#include <jansson.h>

#include "daemon/client/devices.h"
#include "daemon/moonlight/http/identity.h"
#include "daemon/moonlight/ports/exchange.h"
#include "daemon/moonlight/request.h"

struct pairing;

// All three outlive it.
struct pairing *pairing_create(sd_event *loop, const struct identity *identity,
                               struct devices *devices);
// After the ports have been closed.
void pairing_destroy(struct pairing *pairing);

// Answers or holds /pair over plain HTTP.
void pairing_take_request(struct pairing *pairing, struct exchange *exchange,
                          const struct http_request *request);
// A request that was held has ended.
void pairing_forget(struct pairing *pairing, const struct exchange *exchange);
// A client gives up its attempt, as after a wrong PIN.
void pairing_cancel(struct pairing *pairing, const struct address *peer);

// What the user has typed. All but the PIN may be empty.
struct pin_entry {
    const char *pin;
    const char *name;    // for the device
    const char *address; // of the client
};

// For the one client that waits. The outcome follows within seconds.
bool pairing_give_pin(struct pairing *pairing, const struct pin_entry *entry, struct error *error);

// `waiting` lists addresses. Of the last PIN, `attempt` is its number, `state` is `none`,
// `proving`, `paired` or `failed`, and `detail` says more.
json_t *pairing_to_json(const struct pairing *pairing);
