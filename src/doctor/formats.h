#pragma once

#include "doctor/rig.h"

// Lists the formats in which a frame goes through the encoder. Fails when there is none.
bool formats_list(const struct config *config, const struct encoder_type *encoder,
                  struct error *report);
