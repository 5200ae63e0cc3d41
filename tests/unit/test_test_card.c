// What trying an encoder leaves behind in a chain, whose route the streams go on to use.
#include "engine/test_card.h"
#include "unit.h"

TEST(no_frame_is_painted_for_an_encoder_that_was_only_tried)
{
    struct chain chain = {.gpu = {GPU_AUTO},
                          .codec_format = {HAVE_X264 ? CODEC_H264 : CODEC_HEVC, 8}};
    struct test_card card;
    assert_works(test_card_prove_encoder(&chain, &software_encoder, &error));
    chain.changed.count = 0; // where the trial's canvas tells what it has painted
    assert_works(test_card_init(&card, 320, 240, 1, &error) &&
                 test_card_paint(&card, &(struct cursor){0}, chain.converter, &error));
    assert_int_equal(chain.changed.count, 0);
    chain_finish(&chain);
    test_card_finish(&card);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_frame_is_painted_for_an_encoder_that_was_only_tried),
    };
    return RUN_TESTS(tests, argc, argv);
}
