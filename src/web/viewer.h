// Someone who has shown a token: what it is sent, and what its messages do. On the server's thread.
#pragma once

#include "web/channel.h"
#include "web/hub.h"
#include "web/rate.h"

struct viewer {
    struct hub *hub;
    struct channel *channel;
    struct viewer_facts facts;
    struct token token;
    struct codings decodes;
    struct window window;
    int64_t last_active; // when it last resized or pressed something
    bool wants_sound, is_paused;

    bool has_sent_input; // since its last release
    struct rate rate;
    json_t *state;              // as it was last told
    struct video_format format; // the same; depth 0 before the first
    struct codec_string codec;  // the same
    bool needs_keyframe;
    int64_t keyframe_asked; // 0: not since the last one came
    int64_t last_stats;
    unsigned pastes_known; // of the hub's
};

// `hub` and `channel` outlive it.
struct viewer *viewer_create(struct hub *hub, struct channel *channel,
                             const struct viewer_facts *facts, const struct message *hello);
void viewer_destroy(struct viewer *viewer);

void viewer_receive(struct viewer *viewer, const struct message *message);
void viewer_receive_pong(struct viewer *viewer); // WebSocket's own

// Sends a letter that is for all viewers, if this one wants it and can take it.
void viewer_offer(struct viewer *viewer, struct letter *letter, int64_t now);

// Tells it the state, if that is news to it.
void viewer_tell_state(struct viewer *viewer, int viewers);

// Does what time has made due. Called after anything has happened, and a few times a second.
void viewer_tend(struct viewer *viewer, int64_t now);

// Whether it would show a frame, if its link could take one.
bool viewer_is_watching(const struct viewer *viewer);

// What the desktop, the config and its role all allow.
struct desktop_abilities viewer_abilities(const struct viewer *viewer);
