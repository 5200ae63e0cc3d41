// The desktop's sound and a microphone, each on a simulated device, through one encoder.
#include "daemon/audio/encoder.h"

#include <math.h>

#include "base/clock.h"
#include "unit.h"

#define ORIGIN (400LL * 24 * 3600 * SECOND)
#define STEP (10 * MILLISECOND)

enum {
    STEPS = 300
};

// The middle of each packet's left channel.
struct listener {
    float levels[STEPS];
    int64_t end;
};

static void on_packet(void *data, const struct sound_packet *packet)
{
    struct listener *listener = data;
    assert_int_equal(packet->time, listener->end);
    listener->levels[(packet->time - ORIGIN) / STEP] = packet->samples[SOUND_FRAMES];
    listener->end += STEP;
}

static struct audio_encoder *create(struct listener *listener)
{
    struct audio_params params = audio_params_for_output(2);
    struct audio_encoder *encoder;
    *listener = (struct listener){.end = ORIGIN};
    assert_works(encoder = audio_encoder_create(&params, on_packet, listener, &error));
    return encoder;
}

static const struct chunk *chunk_at(int step, float level)
{
    static struct chunk chunk = {.frames = SOUND_FRAMES, .channels = 2};
    chunk.time = ORIGIN + step * STEP;
    for (int i = 0; i < 2 * SOUND_FRAMES; i++)
        chunk.samples[i] = level;
    return &chunk;
}

static void expect(const struct listener *listener, int from, int to, double level)
{
    for (int step = from; step < to; step++)
        assert_true(fabs(listener->levels[step] - level) < 0.01);
}

TEST(a_late_microphone_is_added_at_its_own_time_and_the_end_is_not_lost)
{
    struct listener listener;
    struct audio_encoder *encoder = create(&listener);
    for (int step = 0; step < 100; step++) {
        audio_encoder_add(encoder, chunk_at(step, 0.25F));
        if (step >= 10)
            audio_encoder_add_microphone(encoder, chunk_at(step - 10, step == 60 ? 0.5F : 0));
        audio_encoder_blend(encoder);
    }
    assert_int_equal(listener.end, ORIGIN + 89 * STEP);
    audio_encoder_drain(encoder, on_packet, &listener);
    expect(&listener, 0, 50, 0.25);
    expect(&listener, 50, 51, 0.75);
    expect(&listener, 51, 99, 0.25);
    audio_encoder_destroy(encoder);
}

TEST(either_goes_on_without_the_other_and_their_sum_does_not_clip)
{
    struct listener listener;
    struct audio_encoder *encoder = create(&listener);
    for (int step = 0; step < STEPS; step++) {
        if (step < 100 || step >= 200)
            audio_encoder_add(encoder, chunk_at(step, step < 250 ? 0.25F : 0.8F));
        if (step >= 50)
            audio_encoder_add_microphone(encoder, chunk_at(step, 0.5F));
        audio_encoder_blend(encoder);
    }
    expect(&listener, 0, 50, 0.25);
    expect(&listener, 50, 99, 0.75);
    expect(&listener, 100, 200, 0.5);
    expect(&listener, 200, 250, 0.75);
    expect(&listener, 251, STEPS - 1, 0.9);
    audio_encoder_destroy(encoder);
}

TEST(a_second_of_one_may_come_before_that_of_the_other)
{
    struct listener listener;
    struct audio_encoder *encoder = create(&listener);
    for (int step = 0; step < 100; step++)
        audio_encoder_add(encoder, chunk_at(step, 0.25F));
    for (int step = 0; step < 100; step++)
        audio_encoder_add_microphone(encoder, chunk_at(step, 0.5F));
    audio_encoder_blend(encoder);
    expect(&listener, 0, 99, 0.75);
    audio_encoder_destroy(encoder);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_microphone_is_added_at_its_own_time_and_the_end_is_not_lost),
        cmocka_unit_test(either_goes_on_without_the_other_and_their_sum_does_not_clip),
        cmocka_unit_test(a_second_of_one_may_come_before_that_of_the_other),
    };
    return RUN_TESTS(tests, argc, argv);
}
