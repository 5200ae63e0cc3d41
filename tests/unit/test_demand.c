// One encode, many consumers.
#include "daemon/demand.h"
#include "unit.h"

enum {
    CEILING = 20000000
};

static const struct demand recording = {.packets = true, .as_configured = true};
static const struct demand reader = {.frames = true};
static const struct demand slow_viewer = {.packets = true,
                                          .hold = true,
                                          .thrifty = true,
                                          .bitrate = CEILING / 4,
                                          .monitor_size = {800, 600},
                                          .coding = {CODEC_AV1, 8}};

static struct demand beside(struct demand other)
{
    return demand_merge((struct demand[]){slow_viewer, other}, 2);
}

TEST(viewers_alone_get_their_wishes)
{
    struct demand all = beside((struct demand){0});
    struct pace pace = demand_pace(&all, CEILING);
    assert_true(all.frames && pace.hold && pace.thrifty && !pace.unwanted);
    assert_int_equal(pace.bitrate, CEILING / 4);
    assert_int_equal(all.monitor_size.width, 800);
    assert_int_equal(all.coding.codec, CODEC_AV1);
    assert_int_equal(demand_pace(&all, CEILING / 8).bitrate, CEILING / 8);
}

TEST(a_slow_viewer_does_not_harm_a_recording)
{
    struct demand all = beside(recording);
    struct pace pace = demand_pace(&all, CEILING);
    assert_false(pace.hold || pace.thrifty);
    assert_int_equal(pace.bitrate, CEILING);
    assert_int_equal(all.monitor_size.width, 0);
    assert_int_equal(all.coding.depth, 0);
}

TEST(a_reader_of_frames_keeps_the_format_and_needs_no_encode)
{
    assert_int_equal(beside(reader).coding.depth, 0);
    struct demand alone = demand_merge(&reader, 1);
    struct pace pace = demand_pace(&alone, CEILING);
    assert_true(alone.frames && pace.hold && pace.unwanted);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(viewers_alone_get_their_wishes),
        cmocka_unit_test(a_slow_viewer_does_not_harm_a_recording),
        cmocka_unit_test(a_reader_of_frames_keeps_the_format_and_needs_no_encode),
    };
    return RUN_TESTS(tests, argc, argv);
}
