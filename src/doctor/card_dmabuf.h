// Moves a test card into a dmabuf, as a desktop on the route's GPU would send it.
#pragma once

#include "engine/test_card.h"

bool test_card_move_to_dmabuf(struct test_card *card, const struct chain *chain,
                              struct error *error);
