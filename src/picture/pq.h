// Puts ordinary colours into a BT.2020 PQ picture.
#pragma once

#include "base/util.h"

// Converts premultiplied sRGB pixels, with red in the low byte, in place. White becomes BT.2408's
// 203 cd/m², where its own value would mean 10,000.
void pq_from_srgb(uint32_t *pixels, size_t count);
