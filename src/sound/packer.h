// Turns chunks of any length into encoded packets that follow one another on the picture's clock.
#pragma once

#include "base/error.h"
#include "sound/chunk.h"

struct packer;

struct packer *packer_create(void (*packet)(void *data, const struct sound_packet *packet),
                             void *data, struct error *error);
void packer_destroy(struct packer *packer);

// Calls `packet` for each one that is now complete.
void packer_add(struct packer *packer, const struct chunk *chunk);
