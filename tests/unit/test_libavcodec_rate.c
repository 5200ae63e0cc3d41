// When an encoder behind libavcodec is opened anew, which costs a keyframe, and when it is done
// with a still picture.
#include "unit.h"

#if HAVE_FFMPEG
#include <math.h>

#include "encode/libavcodec_rate.h"

enum {
    BITRATE = 8000000,
    FPS = 60,
    IN_CREDIT = BITRATE / 10,
    IN_DEBT = 1
};
// Shares of what the driver has for a frame.
#define BUSY 0.9
#define QUIET 0.01

static struct libavcodec_rate rate;
static int keyframes;

static void start(void)
{
    struct slot slot = {.layout.format = {1920, 1080, 8}};
    libavcodec_rate_init(&rate, &(struct encoder_options){&slot, .bitrate = BITRATE, .fps = FPS},
                         true);
    keyframes = 0;
}

// Returns whether the picture is sharp.
static bool encode(struct encode_job job, double usage)
{
    job.fps = FPS;
    job.budget = job.budget ? job.budget : IN_CREDIT;
    struct packet packet = {.keyframe = libavcodec_rate_update(&rate, &job) || job.keyframe};
    packet.size = (size_t)(usage * rate.settings.bitrate / rate.settings.fps / 8);
    libavcodec_rate_count(&rate, &job, &packet);
    keyframes += packet.keyframe;
    return packet.sharp;
}

static void play(int frames, int bitrate, double usage)
{
    while (frames--)
        encode((struct encode_job){.bitrate = bitrate}, usage);
}

// As a viewer's estimate does on a full link: it rests, grows past the link's speed, and is cut.
TEST(a_bitrate_that_goes_up_and_down_costs_no_keyframes)
{
    start();
    for (int frame = 0; frame < 60 * FPS; frame++) {
        double growing = fmax(frame % (5 * FPS / 2) - FPS, 0) / FPS;
        play(1, (int)(BITRATE / 4.0 * pow(1.5, growing)), BUSY);
    }
    assert_int_equal(rate.settings.bitrate, BITRATE / 4);
    assert_int_equal(keyframes, 1);
}

TEST(a_growing_bitrate_costs_a_keyframe_for_each_doubling_and_arrives)
{
    start();
    for (int frame = 0; frame < 20 * FPS; frame++)
        play(1, (int)fmin(BITRATE / 24.0 * pow(1.5, (double)frame / FPS), BITRATE), BUSY);
    assert_int_equal(rate.settings.bitrate, BITRATE);
    assert_int_equal(keyframes, 1 + 4 + 1);
}

TEST(a_quiet_screen_takes_more_bits_only_with_a_keyframe_that_comes_anyway)
{
    start();
    play(10 * FPS, 4 * BITRATE, QUIET);
    assert_int_equal(keyframes, 0);
    encode((struct encode_job){.bitrate = 4 * BITRATE, .keyframe = true}, BUSY);
    assert_int_equal(rate.settings.bitrate, 4 * BITRATE);
}

TEST(a_slightly_lower_ceiling_is_told_once_it_is_exceeded)
{
    start();
    play(FPS, BITRATE * 3 / 4, BUSY);
    assert_int_equal(keyframes, 0);
    encode((struct encode_job){.bitrate = BITRATE * 3 / 4, .budget = IN_DEBT}, BUSY);
    assert_int_equal(rate.settings.bitrate, BITRATE * 3 / 4);
}

static int sharpenings_until_done(void)
{
    int frames = 1;
    while (frames < 100 && !encode((struct encode_job){.bitrate = BITRATE, .sharpen = true}, QUIET))
        frames++;
    return frames;
}

TEST(sharpening_ends_when_it_takes_no_more_bits)
{
    start();
    for (int frame = 0; frame < 100; frame++)
        assert_false(encode((struct encode_job){.bitrate = BITRATE, .sharpen = true},
                            frame % 4 == 3 || frame == 0 ? BUSY : QUIET));
    assert_int_equal(sharpenings_until_done(), 8);
    play(1, BITRATE, QUIET);
    assert_int_equal(sharpenings_until_done(), 3);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bitrate_that_goes_up_and_down_costs_no_keyframes),
        cmocka_unit_test(a_growing_bitrate_costs_a_keyframe_for_each_doubling_and_arrives),
        cmocka_unit_test(a_quiet_screen_takes_more_bits_only_with_a_keyframe_that_comes_anyway),
        cmocka_unit_test(a_slightly_lower_ceiling_is_told_once_it_is_exceeded),
        cmocka_unit_test(sharpening_ends_when_it_takes_no_more_bits),
    };
    return RUN_TESTS(tests, argc, argv);
}
#else
#include <stdio.h>

int main(void)
{
    puts("[ RUN      ] rate\nneeds a build with FFmpeg\n[  SKIPPED ]");
}
#endif
