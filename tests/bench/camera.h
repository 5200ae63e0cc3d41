// A scene like a camera's: a textured landscape that pans by fractions of a pixel and slowly zooms,
// with things that move in front of it, and a sensor's noise.
#pragma once

#include <stdint.h>

// Paints frame `number` as NV12 with no padding.
void camera_paint(int width, int height, int number, uint8_t *picture);
