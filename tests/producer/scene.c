#include "scene.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    GLYPH_WIDTH = 9,
    GLYPH_HEIGHT = 18,
    GLYPH_COUNT = 48,
    SCROLL_STEP = 7,
    PAGING_STEP = 101, // beyond a fast encoder's search
    WINDOW_WIDTH = 400,
    WINDOW_HEIGHT = 240,
    STRIPE_HEIGHT = 16,
    STRIPE_BITS = 16,
    PAPER = 0x1e1e24,
};

struct scene {
    int width, height;
    int step;       // rows by which the text scrolls; 0: there are bars instead
    uint32_t *page; // What is behind the stripes. Text scrolls through it and wraps around.
    int page_height;
    struct area changes[SCENE_MAX_CHANGES]; // Each begins with a stripe.
    size_t change_count;
};

struct glyph {
    uint8_t coverage[GLYPH_HEIGHT][GLYPH_WIDTH];
};

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static int random_below(uint32_t *state, int limit)
{
    *state = *state * 1664525 + 1013904223;
    return (int)(*state >> 8) % limit;
}

// A pen 1.3 pixels wide, with soft edges.
static void draw_stroke(struct glyph *glyph, const float from[2], const float to[2])
{
    float dx = to[0] - from[0], dy = to[1] - from[1];
    for (int y = 0; y < GLYPH_HEIGHT; y++) {
        for (int x = 0; x < GLYPH_WIDTH; x++) {
            float px = (float)x - from[0], py = (float)y - from[1];
            float along = fminf(1, fmaxf(0, (px * dx + py * dy) / (dx * dx + dy * dy + 1e-6f)));
            float ink = 255 * fminf(1, 1.15f - hypotf(px - along * dx, py - along * dy));
            if (ink > glyph->coverage[y][x])
                glyph->coverage[y][x] = (uint8_t)ink;
        }
    }
}

// Four joined strokes between the points that letters have: stems, x-height and baseline.
static void invent_glyph(struct glyph *glyph, uint32_t *random)
{
    static const float columns[] = {1.3f, 4, 6.8f}, rows[] = {6, 9.6f, 13, 2.8f};
    int row_count = random_below(random, 3) ? 3 : 4;
    float from[2] = {columns[0], rows[random_below(random, row_count)]};
    for (int stroke = 0; stroke < 4; stroke++) {
        float to[2] = {columns[(stroke + random_below(random, 2)) % 3], from[1]};
        if (to[0] == from[0] || random_below(random, 2))
            to[1] = rows[random_below(random, row_count)];
        draw_stroke(glyph, from, to);
        memcpy(from, to, sizeof(from));
    }
}

static uint32_t mix(uint32_t back, uint32_t front, uint32_t share)
{
    uint32_t result = 0;
    for (int shift = 0; shift < 24; shift += 8)
        result |= ((back >> shift & 255) * (255 - share) + (front >> shift & 255) * share) / 255
                  << shift;
    return result;
}

static void draw_glyph(const struct glyph *glyph, uint32_t ink, uint32_t *corner, int width)
{
    for (int y = 0; y < GLYPH_HEIGHT; y++)
        for (int x = 0; x < GLYPH_WIDTH; x++)
            corner[y * width + x] = mix(PAPER, ink, glyph->coverage[y][x]);
}

// Indented, ragged lines of words, a few of them coloured, as in an editor.
static void draw_text(struct scene *scene)
{
    static const uint32_t inks[] = {0xd8d8d8, 0xd8d8d8, 0xd8d8d8, 0x7fb4e8, 0x9acb7c, 0xe0a870};
    struct glyph glyphs[GLYPH_COUNT] = {0};
    uint32_t random = 1;
    for (int i = 0; i < GLYPH_COUNT; i++)
        invent_glyph(&glyphs[i], &random);
    for (int i = 0; i < scene->width * scene->page_height; i++)
        scene->page[i] = PAPER;

    int columns = scene->width / GLYPH_WIDTH;
    for (int y = 0; y < scene->page_height; y += GLYPH_HEIGHT) {
        uint32_t *line = scene->page + y * scene->width;
        int end = columns - random_below(&random, columns * 2 / 3 + 1);
        for (int column = 4 * random_below(&random, 3); column < end; column++) {
            uint32_t ink = inks[random_below(&random, sizeof(inks) / sizeof(*inks))];
            int word_end = smaller(end, column + 2 + random_below(&random, 8));
            for (; column < word_end; column++)
                draw_glyph(&glyphs[random_below(&random, GLYPH_COUNT)], ink,
                           line + column * GLYPH_WIDTH, scene->width);
        }
    }
}

// The bars fade downwards, so that a picture which is shifted or upside down does not match.
static void draw_bars(struct scene *scene)
{
    static const uint32_t bars[] = {0xc00000, 0x00c000, 0x0000c0, 0x808080,
                                    0x00a0a0, 0xc000c0, 0xa0a000, 0x404040};
    for (int y = 0; y < scene->page_height; y++)
        for (int x = 0; x < scene->width; x++)
            scene->page[y * scene->width + x] =
                mix(bars[x * 8 / scene->width], 0, y * 128 / scene->page_height);
}

static void draw_noise(struct scene *scene)
{
    uint32_t random = 1;
    for (int i = 0; i < scene->width * scene->page_height; i++)
        scene->page[i] = random_below(&random, 1 << 24);
}

static void add_change(struct scene *scene, int y, int width, int height)
{
    scene->changes[scene->change_count++] =
        (struct area){(scene->width - width) / 2, y, width, height};
}

static bool lay_out(struct scene *scene, const char *name)
{
    int width = scene->width, height = scene->height;
    if (strcmp(name, "numbered") == 0) {
        int stripe = smaller(STRIPE_HEIGHT, height / 3);
        for (int i = 0; i < 3; i++)
            add_change(scene, (height - stripe) * i / 2, width, stripe);
        return true;
    }
    bool pages = strcmp(name, "paging") == 0 || strcmp(name, "noise") == 0;
    scene->step = pages ? PAGING_STEP : SCROLL_STEP;
    scene->page_height = (height / GLYPH_HEIGHT + 16) * GLYPH_HEIGHT;
    if (pages || strcmp(name, "motion") == 0) {
        add_change(scene, 0, width, height);
        return true;
    }
    if (strcmp(name, "desktop") == 0) {
        int rows = smaller(WINDOW_HEIGHT, height);
        add_change(scene, (height - rows) / 2, smaller(WINDOW_WIDTH, width), rows);
        return true;
    }
    return strcmp(name, "still") == 0;
}

struct scene *scene_create(const char *name, int width, int height)
{
    struct scene *scene = malloc(sizeof(*scene));
    if (!scene)
        return NULL;
    *scene = (struct scene){.width = width, .height = height, .page_height = height};
    if (lay_out(scene, name))
        scene->page = calloc((size_t)width * scene->page_height, sizeof(*scene->page));
    if (!scene->page) {
        free(scene);
        return NULL;
    }
    if (strcmp(name, "noise") == 0)
        draw_noise(scene);
    else if (scene->step)
        draw_text(scene);
    else
        draw_bars(scene);
    return scene;
}

void scene_destroy(struct scene *scene)
{
    if (scene)
        free(scene->page);
    free(scene);
}

// Fills an area from the page's left edge, starting at one of its rows.
static void copy_page(const struct scene *scene, size_t first_row, struct area area,
                      uint8_t *pixels, size_t stride)
{
    for (int y = 0; y < area.height; y++)
        memcpy(pixels + (area.y + y) * stride + area.x * 4,
               scene->page + (first_row + y) % scene->page_height * scene->width, area.width * 4);
}

static void draw_stripe(uint32_t number, struct area area, uint8_t *pixels, size_t stride)
{
    for (int y = 0; y < smaller(STRIPE_HEIGHT, area.height); y++) {
        uint8_t *row = pixels + (area.y + y) * stride + area.x * 4;
        for (int bit = 0, x = 0; bit < STRIPE_BITS; bit++) {
            uint32_t colour = number >> bit & 1 ? 0xffffff : 0;
            for (int end = (bit + 1) * area.width / STRIPE_BITS; x < end; x++)
                memcpy(row + x * 4, &colour, 4);
        }
    }
}

void scene_update(const struct scene *scene, uint32_t number, uint8_t *pixels, size_t stride)
{
    for (size_t i = 0; i < scene->change_count; i++) {
        if (scene->step)
            copy_page(scene, (size_t)number * scene->step, scene->changes[i], pixels, stride);
        draw_stripe(number, scene->changes[i], pixels, stride);
    }
}

void scene_paint(const struct scene *scene, uint32_t number, uint8_t *pixels, size_t stride)
{
    copy_page(scene, 0, (struct area){0, 0, scene->width, scene->height}, pixels, stride);
    scene_update(scene, number, pixels, stride);
}

size_t scene_changes(const struct scene *scene, struct area areas[SCENE_MAX_CHANGES])
{
    memcpy(areas, scene->changes, sizeof(scene->changes));
    return scene->change_count;
}
