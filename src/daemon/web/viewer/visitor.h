// The person at a viewer: who they prove to be, and what they ask about access, people and files.
#pragma once

#include "daemon/client/client.h"
#include "daemon/web/access.h"
#include "daemon/web/viewer/record_requests.h"

struct channel;
struct transfers;

// Starts zeroed, but for the first three, which outlive it.
struct visitor {
    struct site *site;
    struct channel *channel;
    const char *address;

    struct token challenge; // empty unless it has asked for one
    int64_t challenged;
    struct grant grant;
    struct client *client; // from visitor_enter to visitor_leave
    struct transfers *transfers;
    struct record_requests recorder;

    bool watches_people;
    json_t *access, *people; // as it was last told
};

// For its hello: the role that the token gives, or else its proof. ROLE_NONE: it does not get in.
enum role visitor_identify(struct visitor *visitor, const struct token *token);
void visitor_enter(struct visitor *visitor, struct client *client);
void visitor_leave(struct visitor *visitor);

// These two close the channel on what breaks a rule. The first is also for a stranger.
void visitor_obey(struct visitor *visitor, const struct request *request);
void visitor_receive_file(struct visitor *visitor, const void *bytes, size_t size);

// Closes the channel once its access has ended. Call it ten times a second while it has a client.
void visitor_tend(struct visitor *visitor);
