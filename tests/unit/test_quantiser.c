// How the quantiser falls: after a keyframe that the bitrate made coarse, and with bits to spare.
#include <math.h>

#include "encode/quantiser.h"
#include "unit.h"

enum {
    WIDTH = 1280,
    HEIGHT = 720,
    BITRATE = 2000000,
    FPS = 60,
    KEY_QP = 32,
    KEY_BYTES = 110000,
    IN_DEBT = BITRATE / FPS / 4,
    IN_CREDIT = BITRATE / 10
};

static int after_the_keyframe(struct rect change, int64_t budget, bool after_pause)
{
    struct quantiser quantiser;
    quantiser_init(&quantiser, &(struct slot_format){.width = WIDTH, .height = HEIGHT});
    struct region changed = {0};
    region_add(&changed, change);
    struct encode_job job = {
        .changed = &changed, .keyframe = true, .bitrate = BITRATE, .fps = FPS, .budget = budget};
    quantiser_learn(&quantiser, &job, KEY_QP, KEY_BYTES);
    job.keyframe = false;
    job.after_pause = after_pause;
    return quantiser_choose(&quantiser, &job);
}

TEST(a_small_change_refines_the_screen_only_as_far_as_the_budget_goes)
{
    struct rect small = {0, 0, 64, 64};
    assert_int_equal(after_the_keyframe(small, IN_DEBT, false), KEY_QP);
    assert_in_range(after_the_keyframe(small, IN_CREDIT, false), KEY_QP - 2, KEY_QP - 1);
}

TEST(a_change_of_the_whole_screen_leaves_nothing_to_refine)
{
    assert_in_range(after_the_keyframe((struct rect){0, 0, WIDTH, HEIGHT}, IN_DEBT, false),
                    QP_MOVING, KEY_QP - 3);
}

TEST(a_leap_is_expected_to_cost_as_much_as_a_keyframe)
{
    struct rect whole = {0, 0, WIDTH, HEIGHT};
    assert_int_equal(after_the_keyframe(whole, 8 * KEY_BYTES / 3, true), KEY_QP + 10);
}

TEST(the_fall_ends_with_a_frame_that_is_far_over_its_budget)
{
    struct quantiser quantiser;
    quantiser_init(&quantiser, &(struct slot_format){.width = WIDTH, .height = HEIGHT});
    struct region whole = {0};
    region_add(&whole, (struct rect){0, 0, WIDTH, HEIGHT});
    struct encode_job job = {
        .changed = &whole, .bitrate = BITRATE, .fps = FPS, .budget = IN_CREDIT};
    quantiser.qp = KEY_QP;
    quantiser_learn(&quantiser, &job, KEY_QP - 4, KEY_BYTES);
    assert_in_range(quantiser_choose(&quantiser, &job), KEY_QP, QP_WORST);
}

// Plays frames in which `change` costs `shares` of the bitrate at QP_MOVING. Returns the last
// quantiser.
static int play(struct quantiser *quantiser, struct rect change, double shares, int64_t budget,
                int frames)
{
    struct region changed = {0};
    region_add(&changed, change);
    struct encode_job job = {.changed = &changed, .bitrate = BITRATE, .fps = FPS, .budget = budget};
    while (frames--) {
        int qp = quantiser_choose(quantiser, &job);
        double bits = shares * BITRATE / FPS * exp2((double)(QP_MOVING - qp) / QP_PER_HALVING);
        quantiser_learn(quantiser, &job, qp, (size_t)(bits / 8));
    }
    return quantiser->qp;
}

TEST(spare_bits_buy_quality_but_never_a_debt)
{
    struct rect small = {0, 0, 64, 64}, whole = {0, 0, WIDTH, HEIGHT};
    struct quantiser quantiser;
    quantiser_init(&quantiser, &(struct slot_format){.width = WIDTH, .height = HEIGHT});
    quantiser.finest = QP_SHARP;
    assert_int_equal(play(&quantiser, small, 0.002, IN_CREDIT, 60), QP_SHARP);
    // A sudden large change may be all new.
    assert_int_equal(play(&quantiser, whole, 0.5, IN_CREDIT, 1), QP_MOVING);
    assert_in_range(play(&quantiser, whole, 0.5, IN_CREDIT, 60), QP_MOVING - 4, QP_MOVING - 2);
    assert_int_equal(play(&quantiser, whole, 0.5, BITRATE / FPS, 60), QP_MOVING);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_change_refines_the_screen_only_as_far_as_the_budget_goes),
        cmocka_unit_test(a_change_of_the_whole_screen_leaves_nothing_to_refine),
        cmocka_unit_test(a_leap_is_expected_to_cost_as_much_as_a_keyframe),
        cmocka_unit_test(spare_bits_buy_quality_but_never_a_debt),
        cmocka_unit_test(the_fall_ends_with_a_frame_that_is_far_over_its_budget),
    };
    return RUN_TESTS(tests, argc, argv);
}
