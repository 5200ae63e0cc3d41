// The CLIPBOARD selection, as ICCCM has it: long contents go in increments (INCR), both ways. On
// the agent's thread, and it answers with the agent's messages.
#pragma once

#include "capture/x11/worker.h"

struct x11_selection;

struct x11_selection *x11_selection_create(struct x11_worker *worker, xcb_connection_t *connection,
                                           xcb_window_t root);
// NULL is allowed.
void x11_selection_destroy(struct x11_selection *selection);

// Takes the AGENT_OFFER.
void x11_selection_offer(struct x11_selection *selection, struct x11_message *offer);
void x11_selection_read(struct x11_selection *selection, const char *type, uint32_t serial);
void x11_selection_take_event(struct x11_selection *selection, const xcb_generic_event_t *event);

// When an owner that does not answer is to be given up, by the second. The first takes NULL.
int64_t x11_selection_deadline(const struct x11_selection *selection);
void x11_selection_time_out(struct x11_selection *selection);
