#include "picture/pq.h"

#include <math.h>

#define WHITE (203.0F / 10000)

// From BT.709's primaries to BT.2020's, in linear light (BT.2087).
static const float widening[3][3] = {
    {0.6274F, 0.3293F, 0.0433F},
    {0.0691F, 0.9195F, 0.0114F},
    {0.0164F, 0.0880F, 0.8956F},
};

static float srgb_to_light(float value)
{
    return value <= 0.04045F ? value / 12.92F : powf((value + 0.055F) / 1.055F, 2.4F);
}

// SMPTE ST 2084.
static float light_to_pq(float light)
{
    float power = powf(light, 2610.0F / 16384);
    return powf((3424 + 77216 * power) / (4096 + 76544 * power), 2523.0F / 32);
}

static uint32_t convert(uint32_t pixel)
{
    float alpha = (float)(pixel >> 24), light[3];
    for (int channel = 0; channel < 3; channel++)
        light[channel] =
            WHITE * srgb_to_light(fminf((float)(pixel >> 8 * channel & 0xff) / alpha, 1));
    uint32_t converted = pixel & 0xff000000;
    for (int channel = 0; channel < 3; channel++) {
        const float *row = widening[channel];
        float wide = row[0] * light[0] + row[1] * light[1] + row[2] * light[2];
        converted |= (uint32_t)lroundf(alpha * light_to_pq(wide)) << 8 * channel;
    }
    return converted;
}

void pq_from_srgb(uint32_t *pixels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pixels[i] = pixels[i] >> 24 ? convert(pixels[i]) : 0;
}
