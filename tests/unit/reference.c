#include "reference.h"

#include <math.h>
#include <string.h>

#include "picture/pq.h"
#include "picture/sprite.h"
#include "unit.h"

// Premultiplied RGBA, 0..1.
struct colour {
    double c[4];
};

struct image {
    int width, height;
    struct colour *pixels;
};

static struct image image_new(int width, int height)
{
    return (struct image){width, height, allocate(sizeof(struct colour) * width * height)};
}

static struct colour *at(struct image image, int x, int y)
{
    return &image.pixels[y * image.width + x];
}

static struct image read_crop(const struct frame *frame)
{
    const struct pixel_format_info *format = &pixel_formats[frame->buffer->format];
    uint32_t top = (1 << format->bits) - 1;
    struct image image = image_new(frame->crop.width, frame->crop.height);
    for (int y = 0; y < image.height; y++) {
        for (int x = 0; x < image.width; x++) {
            uint32_t word;
            memcpy(&word,
                   frame->pixels + (frame->crop.y + y) * frame->stride + (frame->crop.x + x) * 4,
                   4);
            *at(image, x, y) =
                (struct colour){{(double)(word >> format->red_shift & top) / top,
                                 (double)(word >> format->green_shift & top) / top,
                                 (double)(word >> format->blue_shift & top) / top, 1}};
        }
    }
    return image;
}

static struct image read_cursor(const struct cursor *cursor)
{
    struct image image = image_new(cursor->width, cursor->height);
    for (int i = 0; i < image.width * image.height; i++) {
        for (int c = 0; c < 4; c++)
            image.pixels[i].c[c] = (cursor->pixels[i] >> 8 * c & 0xff) / 255.0;
    }
    return image;
}

// These two free the image that they are given.
static struct image make_upright(struct image image, int transform)
{
    for (int turn = 0; turn < (transform & TRANSFORM_TURNS); turn++) {
        struct image clockwise = image_new(image.height, image.width);
        for (int y = 0; y < image.height; y++) {
            for (int x = 0; x < image.width; x++)
                *at(clockwise, image.height - 1 - y, x) = *at(image, x, y);
        }
        free(image.pixels);
        image = clockwise;
    }
    for (int y = 0; (transform & TRANSFORM_FLIP) && y < image.height; y++) {
        for (int x = 0; x < image.width / 2; x++) {
            struct colour left = *at(image, x, y);
            *at(image, x, y) = *at(image, image.width - 1 - x, y);
            *at(image, image.width - 1 - x, y) = left;
        }
    }
    return image;
}

// How much of source pixel `pixel` lies under output pixel `position`.
static double overlap(int pixel, int position, double scale)
{
    double centre = (position + 0.5) * scale, reach = fmax(scale, 1) / 2;
    return fmax(fmin(pixel + 1, centre + reach) - fmax(pixel, centre - reach), 0);
}

// Of the image's first `used_width` columns and `used_height` rows.
static struct image resize(struct image image, int used_width, int used_height, int width,
                           int height)
{
    struct image out = image_new(width, height);
    double across = (double)used_width / width, down = (double)used_height / height;
    for (int i = 0; i < width * height; i++) {
        int x = i % width, y = i / width;
        double total = 0, *sums = out.pixels[i].c;
        for (int v = max_int((int)(y * down) - 1, 0);
             v < min_int((int)((y + 1) * down) + 2, used_height); v++) {
            for (int u = max_int((int)(x * across) - 1, 0);
                 u < min_int((int)((x + 1) * across) + 2, used_width); u++) {
                double weight = overlap(u, x, across) * overlap(v, y, down);
                total += weight;
                for (int c = 0; c < 4; c++)
                    sums[c] += weight * at(image, u, v)->c[c];
            }
        }
        for (int c = 0; c < 4; c++)
            sums[c] /= total;
    }
    free(image.pixels);
    return out;
}

// Frees the image, of which the layer shows what lies within `clip`. The rest is `around`.
static struct image layer_of(struct image image, struct rect place, struct rect clip,
                             struct slot_format format, struct colour around)
{
    struct image layer = image_new(format.width, format.height);
    clip = rect_intersect(clip, place);
    for (int i = 0; i < format.width * format.height; i++) {
        int x = i % format.width, y = i / format.width;
        bool shown = !rect_is_empty(rect_intersect(clip, (struct rect){x, y, 1, 1}));
        layer.pixels[i] = shown ? *at(image, x - place.x, y - place.y) : around;
    }
    free(image.pixels);
    return layer;
}

// ITU-T H.273, for BT.709, BT.2020 and BT.601.
static double sample_of(struct colour colour, int plane, struct slot_format format)
{
    double kr = format.matrix == MATRIX_BT709   ? 0.2126
                : format.matrix == MATRIX_BT601 ? 0.299
                                                : 0.2627;
    double kb = format.matrix == MATRIX_BT709   ? 0.0722
                : format.matrix == MATRIX_BT601 ? 0.114
                                                : 0.0593;
    const double *c = colour.c;
    double luma = kr * c[0] + (1 - kr - kb) * c[1] + kb * c[2];
    double value = plane == 0   ? luma
                   : plane == 1 ? (c[2] - luma) / (2 - 2 * kb)
                                : (c[0] - luma) / (2 - 2 * kr);
    int unit = 1 << (format.depth - 8), top = (1 << format.depth) - 1;
    if (format.full_range)
        return top * value + (plane ? 128 * unit * c[3] : 0);
    return unit * (plane ? 128 * c[3] + 224 * value : 16 * c[3] + 219 * value);
}

static struct planes planes_new(int width, int height)
{
    size_t count = (size_t)width * height;
    uint16_t *samples = allocate(3 * count * sizeof *samples);
    return (struct planes){width, height, {samples, samples + count, samples + 2 * count}};
}

// Frees the layer. A subsampled plane repeats each sample for its four pixels.
static void lay_over(struct planes planes, struct image layer, struct slot_format format)
{
    for (int plane = 0; plane < 3; plane++) {
        int mask = plane > 0 && !format.full_chroma ? 1 : 0;
        for (int i = 0; i < format.width * format.height; i++) {
            int x = i % format.width & ~mask, y = i / format.width & ~mask;
            struct colour mean;
            for (int c = 0; c < 4; c++)
                mean.c[c] = (at(layer, x, y)->c[c] + at(layer, x + mask, y)->c[c] +
                             at(layer, x, y + mask)->c[c] + at(layer, x + mask, y + mask)->c[c]) /
                            4;
            uint16_t *sample = &planes.samples[plane][i];
            *sample =
                (uint16_t)fmin(round(sample_of(mean, plane, format) + (1 - mean.c[3]) * *sample),
                               (1 << format.depth) - 1);
        }
    }
    free(layer.pixels);
}

// A sprite has 8 bits, and which way a half is rounded is open but shows at 10. So the kernels are
// held to the real sprite, and that to the definition.
static struct image checked_sprite(const struct cursor *cursor, const struct view *view,
                                   int transform, enum colour_matrix matrix)
{
    struct sprite sprite = {0};
    sprite_draw(&sprite, cursor, view);
    struct cursor bitmap = {true, 0, 0, sprite.width, sprite.height, sprite.pixels};
    struct image drawn = read_cursor(&bitmap);
    struct image exact = make_upright(read_cursor(cursor), transform);
    exact = resize(exact, exact.width, exact.height, drawn.width, drawn.height);
    for (int i = 0; i < 4 * drawn.width * drawn.height; i++)
        assert_true(fabs(drawn.pixels[i / 4].c[i % 4] - exact.pixels[i / 4].c[i % 4]) < 0.51 / 255);
    free(exact.pixels);
    free(drawn.pixels);
    if (matrix == MATRIX_BT2020) // which has a test of its own
        pq_from_srgb(sprite.pixels, (size_t)sprite.width * sprite.height);
    drawn = read_cursor(&bitmap);
    sprite_finish(&sprite);
    return drawn;
}

struct planes reference_paint(const struct frame *frame, const struct cursor *cursor,
                              struct slot_format format, bool fixed_size)
{
    // Where things go is the view's to say, and has tests of its own.
    struct view view = view_of(frame, fixed_size ? format.width : 0, format.height);
    struct rect content = view.content;
    struct planes planes = planes_new(format.width, format.height);

    struct image image = make_upright(read_crop(frame), frame->transform);
    image = resize(image, image.width & ~1, image.height & ~1, content.width, content.height);
    lay_over(planes, layer_of(image, content, content, format, (struct colour){{0, 0, 0, 1}}),
             format);
    if (!cursor->visible)
        return planes;

    struct rect place = sprite_place(cursor, &view);
    image = checked_sprite(cursor, &view, frame->transform, format.matrix);
    lay_over(planes, layer_of(image, place, content, format, (struct colour){0}), format);
    return planes;
}

struct planes planes_of(const uint8_t *bytes, const struct slot_layout *layout)
{
    struct slot_format format = layout->format;
    struct planes planes = planes_new(format.width, format.height);
    for (int plane = 0; plane < 3; plane++) {
        for (int i = 0; i < format.width * format.height; i++) {
            int x = i % format.width, row = plane * layout->rows + i / format.width;
            if (plane > 0 && !format.full_chroma) {
                x = (x & ~1) + plane - 1;
                row = layout->rows + i / format.width / 2;
            }
            const uint8_t *sample =
                bytes + (size_t)row * layout->pitch + (format.depth > 8 ? 2 * x : x);
            planes.samples[plane][i] =
                format.depth > 8 ? (sample[0] | sample[1] << 8) >> 6 : sample[0];
        }
    }
    return planes;
}
