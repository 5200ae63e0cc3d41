// Plays test cards through a chain, one frame at a time and on one thread.
#pragma once

#include "engine/test_card.h"

enum {
    PLAYER_CARDS = 2,
    CARD_CURSOR_SIDE = 32,
    CARD_CURSOR_COLOUR = 0x2060c0
};

struct card_player {
    struct chain *chain;
    struct test_card cards[PLAYER_CARDS];
    struct cursor cursor; // an opaque square
    uint32_t bitmap[CARD_CURSOR_SIDE * CARD_CURSOR_SIDE];
    struct encode_job job; // the next one
};

// Gives a chain whose route is open a canvas, and starts its encoder. Finishing undoes that, and is
// needed even after a failure.
bool card_player_init(struct card_player *player, struct chain *chain, int width, int height,
                      int bitrate, double fps, struct error *error);
void card_player_finish(struct card_player *player);

// Paints a card, or with NULL only moves the cursor, and waits until the slot is ready.
bool card_player_paint(struct card_player *player, struct test_card *card, struct error *error);
bool card_player_encode(struct card_player *player, struct packet *packet, struct error *error);
