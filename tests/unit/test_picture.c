// Regions, views and the integer kernels.
#include <drm_fourcc.h>
#include <string.h>

#include "picture/sprite.h"
#include "route/cpu/plain.h"
#include "unit.h"

#define assert_rect(got, ...) assert_true(rect_equal(got, (struct rect){__VA_ARGS__}))

TEST(a_region_covers_all_that_was_added_and_nothing_twice)
{
    enum {
        SIDE = 96
    };
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct region region = {0};
        bool added[SIDE][SIDE] = {0};
        for (int count = random_int(&seed, 1, 60); count > 0; count--) {
            int x = random_int(&seed, 0, SIDE - 6), y = random_int(&seed, 0, SIDE - 6);
            int width = random_int(&seed, 0, 6), height = random_int(&seed, 0, 6);
            region_add(&region, (struct rect){x, y, width, height});
            for (int i = 0; i < width * height; i++)
                added[y + i / width][x + i % width] = true;
        }
        for (int i = 0; i < SIDE * SIDE; i++) {
            int covers = 0;
            for (int r = 0; r < region.count; r++)
                covers +=
                    rect_intersect(region.rects[r], (struct rect){i % SIDE, i / SIDE, 1, 1}).width;
            assert_in_range(covers, added[i / SIDE][i % SIDE], 1);
        }
    }
}

TEST(distant_rectangles_stay_apart_and_neighbours_join)
{
    struct region region = {0};
    region_add(&region, (struct rect){0, 0, 16, 16});
    region_add(&region, (struct rect){1000, 1000, 16, 16});
    region_add(&region, (struct rect){0, 16, 16, 16});
    assert_int_equal(region.count, 2);
    assert_int_equal(region_area(&region), 3 * 16 * 16);
}

static struct view view_for(int width, int height, int transform, int stream_width,
                            int stream_height)
{
    struct frame frame = {.crop = {0, 0, width, height}, .transform = transform};
    return view_of(&frame, stream_width, stream_height);
}

TEST(the_picture_keeps_its_shape_between_bars)
{
    assert_rect(view_for(3840, 2160, 0, 1920, 1080).content, 0, 0, 1920, 1080);
    assert_rect(view_for(1600, 1200, 0, 1920, 1080).content, 240, 0, 1440, 1080);
    assert_rect(view_for(2560, 1080, 0, 1280, 720).content, 0, 90, 1280, 540);
    assert_rect(view_for(1080, 1920, 1, 0, 0).content, 0, 0, 1920, 1080);
    assert_rect(view_for(1367, 769, 0, 0, 0).content, 0, 0, 1366, 768);
    assert_rect(view_for(8192, 16, 0, 16, 8192).content, 0, 4094, 16, 2);
}

TEST(the_cursor_is_scaled_and_turned_with_the_picture)
{
    struct cursor cursor = {true, 100, 40, 32, 16};
    struct view half = view_for(1600, 1200, 0, 1000, 600), turned = view_for(300, 200, 1, 0, 0);
    assert_rect(sprite_place(&cursor, &half), 100 + 50, 20, 16, 8);
    assert_rect(sprite_place(&cursor, &turned), 200 - 40 - 16, 100, 16, 32);
}

static struct fixed_weights bgrx_weights(struct slot_format format)
{
    struct paint_params params = {.red_shift = 16, .green_shift = 8};
    colour_set_weights(&params, &format);
    return colour_fixed_weights(&params);
}

TEST(the_integer_kernel_gives_the_standard_values)
{
    static const struct {
        uint32_t rgb;
        uint8_t y, cb, cr;
        bool as_in_jpeg; // BT.601 in full range; else BT.709 in limited
    } colours[] = {{0xff0000, 63, 102, 240},        {0x00ff00, 173, 42, 26},
                   {0x0000ff, 32, 240, 118},        {0xffffff, 235, 128, 128},
                   {0x000000, 16, 128, 128},        {0xff0000, 76, 85, 255, true},
                   {0x00ff00, 150, 44, 21, true},   {0x0000ff, 29, 255, 107, true},
                   {0xffffff, 255, 128, 128, true}, {0x000000, 0, 128, 128, true}};
    for (size_t i = 0; i < ARRAY_SIZE(colours); i++) {
        bool jpeg = colours[i].as_in_jpeg;
        struct fixed_weights weights = bgrx_weights((struct slot_format){
            .depth = 8, .matrix = jpeg ? MATRIX_BT601 : MATRIX_BT709, .full_range = jpeg});
        uint32_t row[2] = {colours[i].rgb, colours[i].rgb | 0xff000000};
        uint8_t out[3][2];
        plain_portable(&(struct row_pair){(uint8_t *)row, (uint8_t *)row, out[0], out[1], out[2]},
                       0, 2, &weights);
        uint8_t y = colours[i].y, wanted[3][2] = {{y, y}, {y, y}, {colours[i].cb, colours[i].cr}};
        assert_memory_equal(out, wanted, sizeof wanted);
    }
}

// The route suite holds the fastest kernel to the reference, and this holds the other to it.
TEST(the_fastest_integer_kernel_equals_the_portable_one)
{
    if (plain_best() == plain_portable)
        skip();
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct fixed_weights weights =
            bgrx_weights((struct slot_format){.depth = 8, .full_range = round / 4 % 2});
        uint8_t in[2][4 * 200 + 3], out[2][3][200] = {0};
        for (size_t i = 0; i < sizeof in; i++)
            in[i % 2][i / 2] = (uint8_t)clamp_int(random_int(&seed, -99, 354), 0, 255);
        int shift = round % 4, start = 2 * random_int(&seed, 0, 50),
            end = start + 2 * random_int(&seed, 0, 50);
        for (int k = 0; k < 2; k++) {
            struct row_pair rows = {in[0] + shift, in[1] + shift, out[k][0], out[k][1], out[k][2]};
            (k ? plain_best() : plain_portable)(&rows, start, end, &weights);
        }
        assert_memory_equal(out[0], out[1], sizeof out[0]);
    }
}

TEST(a_buffer_without_a_modifier_is_not_taken_from_another_gpu)
{
    const uint64_t none = DRM_FORMAT_MOD_INVALID, linear = DRM_FORMAT_MOD_LINEAR;
    struct modifiers intel = {3, {I915_FORMAT_MOD_Y_TILED, linear, none}};
    struct modifiers nvidia = {3, {DRM_FORMAT_MOD_NVIDIA_16BX2_BLOCK(4), linear, none}};
    struct modifiers untold = {2, {linear, none}};
    assert_false(modifier_is_shared(&intel, &nvidia, none));
    assert_false(modifier_is_shared(&intel, &nvidia, I915_FORMAT_MOD_Y_TILED));
    assert_true(modifier_is_shared(&intel, &nvidia, linear));
    assert_true(modifier_is_shared(&intel, &intel, none));
    assert_true(modifier_is_shared(&untold, &nvidia, none));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_covers_all_that_was_added_and_nothing_twice),
        cmocka_unit_test(distant_rectangles_stay_apart_and_neighbours_join),
        cmocka_unit_test(the_picture_keeps_its_shape_between_bars),
        cmocka_unit_test(the_cursor_is_scaled_and_turned_with_the_picture),
        cmocka_unit_test(the_integer_kernel_gives_the_standard_values),
        cmocka_unit_test(the_fastest_integer_kernel_equals_the_portable_one),
        cmocka_unit_test(a_buffer_without_a_modifier_is_not_taken_from_another_gpu),
    };
    return RUN_TESTS(tests, argc, argv);
}
