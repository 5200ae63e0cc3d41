// One route and one encoder with test cards to feed them, for `doctor` and `bench`.
#pragma once

#include "config/config.h"
#include "engine/test_card.h"

enum {
    RIG_CARDS = 2,
    RIG_CURSOR_SIDE = 32,
    RIG_CURSOR_COLOUR = 0x2060c0
};

struct rig_setup {
    const struct config *config;
    const struct route_type *route;
    const struct encoder_type *encoder;
    int width, height;
};

struct rig {
    const struct rig_setup *setup;
    struct chain chain;
    struct test_card cards[RIG_CARDS];
    struct cursor cursor; // an opaque square
    uint32_t bitmap[RIG_CURSOR_SIDE * RIG_CURSOR_SIDE];
    struct encode_job job; // the next one
};

// Paints a card, or with NULL only moves the cursor, and waits until the slot is ready.
bool rig_paint(struct rig *rig, struct test_card *card, struct error *error);
bool rig_encode(struct rig *rig, struct packet *packet, struct error *error);

// What to do with a rig. It leaves its findings in `report`, or the cause in it when it fails.
typedef bool rig_task(struct rig *rig, struct error *report);

// Calls the function in a process of its own, so that a driver which crashes or hangs is one more
// finding.
bool run_apart(bool (*function)(const void *data, struct error *report), const void *data,
               struct error *report);

// Sets up a rig in the configured format and runs the task, apart.
bool rig_run(const struct rig_setup *setup, rig_task *task, struct error *report);
