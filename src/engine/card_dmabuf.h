#pragma once

#include "engine/test_card.h"

// Copies the cards into dmabufs that the chain's route accepts, as a desktop on its GPU would send.
bool test_cards_move_to_dmabufs(struct test_card *cards, int count, const struct chain *chain,
                                struct error *error);
