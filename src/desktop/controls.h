// The inside of input.h: it outlasts sessions, and each tells it what the desktop has granted.
#pragma once

#include "desktop/input.h"
#include "desktop/remote.h"

struct controls;

// What the settings ask of a session.
struct desktop_abilities controls_wanted(const struct config *config);

// `config` outlives it.
struct controls *controls_create(sd_event *loop, const struct config *config);
void controls_destroy(struct controls *controls);

struct controls *desktop_controls(const struct desktop *desktop);

// For sessions. The grants need the `remote`, and are ignored unless they are wanted.
void controls_attach(struct controls *controls, const struct remote *remote);
void controls_grant_input(struct controls *controls);
void controls_grant_clipboard(struct controls *controls);
void controls_grant_resize(struct controls *controls);
// The size of what is captured, upright, in the coordinates that the session takes for the pointer.
void controls_set_area(struct controls *controls, struct size area);

// Whether the session may be used. One that has ended stays attached until its bus is closed.
void controls_set_live(struct controls *controls, bool live);
// Releases what is held in one that is not live. Ask again, while its bus runs, until it says true.
bool controls_let_go(struct controls *controls);
// After that, right before the bus is closed.
void controls_detach(struct controls *controls);
