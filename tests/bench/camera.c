#include "camera.h"

#include <math.h>
#include <stddef.h>

enum {
    THINGS = 5,
    TEXTURE = 1024
};

struct point {
    float x, y;
};

// From -1 to 1, and always the same for the same numbers.
static float scatter(uint32_t x, uint32_t y, uint32_t salt)
{
    uint32_t mixed = x * 0x9e3779b1 ^ y * 0x85ebca77 ^ salt * 0xc2b2ae3d;
    mixed = (mixed ^ mixed >> 15) * 0x2c1b3c6d;
    mixed = (mixed ^ mixed >> 12) * 0x297a2d39;
    return (float)(mixed >> 8) / (1 << 23) - 1;
}

static float blend(const float corners[4], float across, float down)
{
    float upper = corners[0] + (corners[1] - corners[0]) * across;
    return upper + (corners[2] + (corners[3] - corners[2]) * across - upper) * down;
}

// Detail at every scale, the finer the fainter, as in photographs. It tiles.
static float texture[TEXTURE][TEXTURE];

static void make_texture(void)
{
    for (int size = 2; size <= 256; size *= 2) {
        int wrap = TEXTURE / size;
        for (int i = 0; i < TEXTURE * TEXTURE; i++) {
            int x = i % TEXTURE, y = i / TEXTURE;
            float corners[4];
            for (int k = 0; k < 4; k++)
                corners[k] = scatter((x / size + k % 2) % wrap, (y / size + k / 2) % wrap, size);
            texture[y][x] +=
                4 * sqrtf((float)size / 2) *
                blend(corners, (float)(x % size) / (float)size, (float)(y % size) / (float)size);
        }
    }
}

static float look_up(struct point at)
{
    float left = floorf(at.x), top = floorf(at.y), corners[4];
    for (int k = 0; k < 4; k++)
        corners[k] =
            texture[((int)top + k / 2) & (TEXTURE - 1)][((int)left + k % 2) & (TEXTURE - 1)];
    return blend(corners, at.x - left, at.y - top);
}

// Where in the texture a pixel looks.
static struct point trace(struct point pixel, struct point size, float time)
{
    for (int i = 0; i < THINGS; i++) {
        float x = pixel.x - size.x * (0.5f + 0.4f * scatter(i, 0, 1)) - 6 * time * scatter(i, 1, 1);
        float y = pixel.y - size.y * (0.5f + 0.4f * scatter(i, 2, 1)) - 4 * time * scatter(i, 3, 1);
        if (x * x + y * y < size.y * size.y / 64)
            return (struct point){x + 190 * (float)i, y};
    }
    float zoom = 1 - time / 2000;
    return (struct point){(pixel.x - size.x / 2) * zoom + 2.3f * time,
                          (pixel.y - size.y / 2) * zoom + 0.6f * time};
}

static uint8_t to_sample(float value)
{
    return (uint8_t)fminf(fmaxf(128.5f + value, 16), 235);
}

void camera_paint(int width, int height, int number, uint8_t *picture)
{
    if (texture[0][0] == 0)
        make_texture();
    for (int y = 0; y < height; y++) {
        uint8_t *luma = picture + (size_t)y * width,
                *chroma = picture + (size_t)(height + y / 2) * width;
        for (int x = 0; x < width; x++) {
            struct point at = trace((struct point){(float)x, (float)y},
                                    (struct point){(float)width, (float)height}, (float)number);
            luma[x] = to_sample(look_up(at) + 2 * scatter(x, y, 1000 + number));
            if (y % 2 == 0)
                chroma[x] = to_sample(
                    look_up((struct point){at.x / 2 + (x % 2 ? 300.f : 700.f), at.y / 2}) / 4);
        }
    }
}
