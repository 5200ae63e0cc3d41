// The server as the daemon's loop has it: where it listens, with which certificate, and the way to
// its thread. A reload that changes the first two replaces it whole.
#pragma once

#include "web/listener.h"
#include "web/server.h"

struct site {
    struct address address; // as configured
    struct certificate certificate;
    struct exchange *exchange;
    struct server *server;
    struct listener *listener;
};

struct site_setup {
    sd_event *loop;
    const struct address *address;
    const struct certificate *certificate;
    const struct notice *notice;
    int wake_fd; // as for server_create
};

// `old` may be NULL. It goes on after a failure, and is otherwise for the caller to destroy.
struct site *site_create(const struct site_setup *setup, struct site *old, struct error *error);

// Ends the server. The exchange then has its last letters.
void site_close(struct site *site);
void site_destroy(struct site *site);

bool site_matches(const struct site *site, const struct address *address,
                  const struct certificate *certificate);

// Takes the letter, as exchange_post does.
bool site_post(struct site *site, struct letter *letter);
void site_set_notice(struct site *site, const struct notice *notice);

// The page's URL, with the token after it unless that is NULL.
struct url {
    char text[400];
};
struct url site_url(const struct site *site, const struct token *token);

// Adds `web`, `viewers` and the stage `send` to the status object. `site` may be NULL.
void site_describe(const struct site *site, json_t *status);
