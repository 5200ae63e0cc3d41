// Sound against a simulated card: its place on the picture's clock, its purity, and its source.
#include <math.h>
#include <opus_multistream.h>
#include <pipewire/keys.h>

#include "daemon/audio/encoder.h"
#include "daemon/audio/nodes.h"
#include "daemon/audio/resampler.h"
#include "unit.h"

#define START (1000 * SECOND)
#define PACKET_TIME (10 * MILLISECOND)

// Gives cycles of `quantum` frames by a clock of its own, and reports their times with jitter.
struct card {
    double ppm;
    int quantum;
    int jitter_us;
    uint64_t seed;
    int64_t frames; // so far
};

static double card_rate(const struct card *card)
{
    return SOUND_RATE * (1 + card->ppm / 1e6);
}

static int64_t true_time(const struct card *card, double frame)
{
    return START + (int64_t)(frame * SECOND / card_rate(card));
}

static int64_t next_cycle(struct card *card)
{
    int64_t time = true_time(card, (double)card->frames);
    card->frames += card->quantum;
    return time + random_int(&card->seed, -card->jitter_us, card->jitter_us) * MICROSECOND;
}

// A flash has the time of its capture. Returns how far from it the worst click lands.
static int64_t worst_click_in_half_an_hour(struct card card)
{
    struct drift drift = {0};
    int64_t worst = 0, last_time = 0;
    for (int second = 1; second <= 30 * 60;) {
        bool first = card.frames == 0;
        struct correction fix = drift_add(&drift, next_cycle(&card), card.quantum);
        assert_true(fix.restart == first && !fix.silence && !fix.skip);

        for (struct span span; drift_take(&drift, SOUND_FRAMES, &span); last_time = span.time) {
            assert_true(!last_time || span.time == last_time + PACKET_TIME);
            double click = second * card_rate(&card);
            double place = (click - ((double)card.frames - span.start)) / span.step;
            if (place >= SOUND_FRAMES)
                continue;
            int64_t heard = span.time + (int64_t)(place * SECOND / SOUND_RATE);
            int64_t apart = llabs(heard - (START + second++ * SECOND));
            worst = apart > worst ? apart : worst;
        }
    }
    return worst;
}

TEST(a_flash_and_a_click_stay_together_for_half_an_hour)
{
    static const int quanta[] = {64, 441, 1024, 8192};
    for (int ppm = -200; ppm <= 200; ppm += 200)
        for (size_t i = 0; i < ARRAY_SIZE(quanta); i++) {
            struct card steady = {ppm, quanta[i], 0, 1}, jittery = {ppm, quanta[i], 8000, 1};
            assert_in_range(worst_click_in_half_an_hour(steady), 0, 2 * MILLISECOND);
            assert_in_range(worst_click_in_half_an_hour(jittery), 0, 10 * MILLISECOND);
        }
}

TEST(a_card_that_is_ten_times_worse_still_needs_no_cut)
{
    for (int ppm = -2000; ppm <= 2000; ppm += 4000)
        assert_in_range(worst_click_in_half_an_hour((struct card){ppm, 512, 2000, 1}), 0,
                        15 * MILLISECOND);
}

enum {
    HEARD_MAX = 12 * SOUND_RATE
};

// The left channel of what an encoder gives, laid out by the packets' times.
struct listener {
    struct audio_encoder *encoder;
    OpusDecoder *decoder;
    float raw[HEARD_MAX], decoded[HEARD_MAX];
    int64_t next_time;
    int jumps, end;
};

static void on_packet(void *data, const struct sound_packet *packet)
{
    struct listener *listener = data;
    assert_true(packet->time >= listener->next_time);
    listener->jumps += listener->next_time && packet->time != listener->next_time;
    listener->next_time = packet->time + PACKET_TIME;

    float decoded[SOUND_FRAMES * SOUND_CHANNELS];
    assert_int_equal(opus_decode_float(listener->decoder, packet->opus, (int)packet->opus_size,
                                       decoded, SOUND_FRAMES, 0),
                     SOUND_FRAMES);
    listener->end = (int)llround((double)(listener->next_time - START) * SOUND_RATE / SECOND);
    assert_in_range(listener->end, 0, HEARD_MAX);
    for (int i = 0, at = listener->end - SOUND_FRAMES; i < SOUND_FRAMES; i++, at++) {
        assert_true(packet->samples[2 * i + 1] == -packet->samples[2 * i]);
        listener->raw[max_int(at, 0)] = packet->samples[2 * i];
        listener->decoded[max_int(at - SOUND_PRE_SKIP, 0)] = decoded[2 * i];
    }
}

static struct listener *listener_create(void)
{
    struct listener *listener = NEW(struct listener);
    listener->decoder = opus_decoder_create(SOUND_RATE, SOUND_CHANNELS, NULL);
    assert_works(listener->encoder =
                     audio_encoder_create(&AUDIO_STEREO, on_packet, listener, &error));
    return listener;
}

static void listener_destroy(struct listener *listener)
{
    audio_encoder_destroy(listener->encoder);
    opus_decoder_destroy(listener->decoder);
    free(listener);
}

// Plays `signal`, a function of the seconds since START, until the card is at `until` seconds.
static void play(struct listener *listener, struct card *card, double until,
                 double (*signal)(double seconds))
{
    while ((double)card->frames < until * card_rate(card)) {
        struct chunk chunk = {.frames = card->quantum, .channels = 2};
        for (int i = 0; i < chunk.frames; i++) {
            chunk.samples[2 * i] = (float)signal((double)(card->frames + i) / card_rate(card));
            chunk.samples[2 * i + 1] = -chunk.samples[2 * i];
        }
        chunk.time = next_cycle(card);
        audio_encoder_add(listener->encoder, &chunk);
    }
}

enum {
    PITCH = 9000
};

static double tone(double seconds)
{
    return 0.5 * sin(2 * M_PI * PITCH * seconds);
}

TEST(a_tone_stays_pure_and_as_loud_while_its_pace_changes)
{
    for (int ppm = -200; ppm <= 200; ppm += 400) {
        struct listener *listener = listener_create();
        play(listener, &(struct card){ppm, 441, 500, 1}, 5, tone);
        assert_int_equal(listener->jumps, 0);
        assert_in_range(listener->end, 5 * SOUND_RATE - 2 * SOUND_FRAMES, HEARD_MAX);

        // Any two samples of a sine give the next. One that is dropped or doubled is 0.5 off.
        const float *x = listener->raw;
        double factor = 2 * cos(2 * M_PI * PITCH / SOUND_RATE), power = 0;
        for (int i = SOUND_FRAMES; i < listener->end; i++) {
            assert_true(fabs(factor * x[i - 1] - x[i - 2] - x[i]) < 0.001);
            power += x[i] * x[i] / (double)(listener->end - SOUND_FRAMES);
        }
        assert_true(fabs(sqrt(2 * power) - 0.5) < 0.001);
        listener_destroy(listener);
    }
}

// A bump of a quarter of a millisecond, in the middle of each second.
static double clicks(double seconds)
{
    return 0.8 * exp(-pow((seconds - floor(seconds) - 0.5) * 8000, 2));
}

static void assert_click(const float *samples, int second, int tolerance)
{
    int loudest = second * SOUND_RATE, middle = loudest + SOUND_RATE / 2;
    for (int i = loudest; i < (second + 1) * SOUND_RATE; i++)
        loudest = samples[i] > samples[loudest] ? i : loudest;
    assert_true(samples[loudest] > 0.5);
    assert_in_range(loudest, middle - tolerance, middle + tolerance);
}

TEST(the_samples_and_their_opus_are_at_the_time_of_capture)
{
    struct listener *listener = listener_create();
    play(listener, &(struct card){0, 1024, 0, 1}, 2, clicks);
    assert_click(listener->raw, 1, 0);
    assert_click(listener->decoded, 1, 1);
    listener_destroy(listener);
}

TEST(lost_and_repeated_cycles_do_not_move_what_follows)
{
    static const struct {
        int lost, jumps;
    } cases[] = {{SOUND_RATE / 10, 0},
                 {DRIFT_SILENCE_MAX - 1, 0},
                 {DRIFT_SILENCE_MAX + 1, 1},
                 {3 * SOUND_RATE, 1},
                 {-SOUND_RATE / 8, 0}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct listener *listener = listener_create();
        struct card card = {0, 1000, 0, 1};
        play(listener, &card, 1, clicks);
        card.frames += cases[i].lost;
        int second = cases[i].lost > SOUND_RATE ? 4 : 1;
        play(listener, &card, second + 1, clicks);
        assert_click(listener->raw, second, 1);
        assert_int_equal(listener->jumps, cases[i].jumps);
        listener_destroy(listener);
    }
}

// Each ends just before a packet does, so that its last samples are still in the encoder.
static double beeps(double seconds)
{
    return fmod(seconds, 0.2) < 0.099 ? 0.5 * sin(2 * M_PI * 1000 * seconds) : 0;
}

TEST(sound_starts_and_ends_whole_around_the_silence_that_is_not_encoded)
{
    struct listener *listener = listener_create();
    play(listener, &(struct card){0, 24, 0, 1}, 2, beeps);
    for (int i = 0; i < listener->end - SOUND_PRE_SKIP; i++) {
        assert_true(fabs(listener->raw[i] - beeps((double)i / SOUND_RATE)) < 0.01);
        assert_true(fabsf(listener->decoded[i] - listener->raw[i]) < 0.1);
    }
    listener_destroy(listener);
}

static double nonsense(double seconds)
{
    return seconds < 0.1 ? NAN : seconds < 0.2 ? INFINITY : seconds < 0.3 ? 1e30 : clicks(seconds);
}

TEST(samples_that_are_no_sound_become_silence)
{
    struct listener *listener = listener_create();
    play(listener, &(struct card){0, 512, 0, 1}, 1, nonsense);
    for (int i = 0; i < SOUND_RATE / 3; i++)
        assert_true(listener->raw[i] == 0);
    assert_click(listener->decoded, 0, 1);
    listener_destroy(listener);
}

static double burst(double seconds)
{
    return (seconds < 0.2 ? 3 : 1) * tone(seconds);
}

TEST(after_a_peak_the_level_comes_back)
{
    struct listener *listener = listener_create();
    play(listener, &(struct card){0, 512, 0, 1}, 2, burst);
    for (int i = 0; i < listener->end; i++) {
        assert_true(fabsf(listener->raw[i]) < 1);
        assert_true(i < 1.2 * SOUND_RATE ||
                    fabs(listener->raw[i] - tone((double)i / SOUND_RATE)) < 0.01);
    }
    listener_destroy(listener);
}

struct constant {
    struct audio_params params;
    OpusMSDecoder *decoder;
    int64_t next_time;
    float last_peak, peak;
};

static void on_constant(void *data, const struct sound_packet *packet)
{
    struct constant *heard = data;
    const struct audio_params *params = &heard->params;
    assert_int_equal(packet->opus_size, params->bitrate / 8000 * params->packet_ms);
    assert_int_equal(packet->time, heard->next_time);
    heard->next_time += params->packet_ms * MILLISECOND;

    float decoded[SOUND_FRAMES_MAX * SOUND_CHANNELS_MAX];
    int frames = opus_multistream_decode_float(heard->decoder, packet->opus, (int)packet->opus_size,
                                               decoded, SOUND_FRAMES_MAX, 0);
    assert_int_equal(frames, params->packet_ms * SOUND_RATE / 1000);
    heard->last_peak = 0;
    for (int i = 0; i < frames * params->channels; i++)
        heard->last_peak = fmaxf(heard->last_peak, fabsf(decoded[i]));
    heard->peak = fmaxf(heard->peak, heard->last_peak);
}

TEST(at_a_constant_rate_silence_has_the_size_of_sound)
{
    static const struct audio_params cases[] = {
        {2, 5, true, 96000}, {2, 20, true, 512000},       {6, 10, true, 256000},
        {8, 5, true, 64000}, {6, 5, true, 1536000, true}, {8, 20, true, 2048000, true}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct opus_layout layout = audio_opus_layout(&cases[i]);
        struct constant heard = {cases[i],
                                 opus_multistream_decoder_create(SOUND_RATE, cases[i].channels,
                                                                 layout.streams, layout.coupled,
                                                                 layout.mapping, NULL),
                                 START};
        struct audio_encoder *encoder;
        assert_works(encoder = audio_encoder_create(&cases[i], on_constant, &heard, &error));
        for (int number = 0; number < 30; number++) {
            struct chunk chunk = {START + number * PACKET_TIME, SOUND_FRAMES, 2};
            for (int frame = 0; number / 10 == 1 && frame < chunk.frames; frame++)
                chunk.samples[2 * frame] = (float)beeps((double)frame / SOUND_RATE);
            audio_encoder_add(encoder, &chunk);
        }
        assert_true(heard.peak > 0.2 && heard.last_peak < 1e-4);
        audio_encoder_destroy(encoder);
        opus_multistream_decoder_destroy(heard.decoder);
    }
}

static void add_node(struct nodes *nodes, const char *id, const char *class, const char *name,
                     const char *priority)
{
    struct spa_dict_item items[] = {{PW_KEY_OBJECT_SERIAL, id},
                                    {PW_KEY_MEDIA_CLASS, class},
                                    {PW_KEY_NODE_NAME, name},
                                    {PW_KEY_PRIORITY_SESSION, priority}};
    nodes_add(nodes, strtoul(id, NULL, 10), &SPA_DICT_INIT_ARRAY(items));
}

static uint32_t found(const struct nodes *nodes, const char *name)
{
    const struct audio_node *node = nodes_find(nodes, name);
    return node ? node->id : 0;
}

TEST(auto_is_the_default_sink_or_the_best_one_and_never_a_microphone)
{
    struct nodes nodes;
    nodes_init(&nodes);
    add_node(&nodes, "1", "Audio/Source", "microphone", "2000");
    add_node(&nodes, "2", "Audio/Duplex", "headset", "2000");
    assert_int_equal(found(&nodes, "auto"), 0);
    add_node(&nodes, "3", "Audio/Sink", "speakers", "1000");
    add_node(&nodes, "4", "Audio/Sink", "hdmi", "600");
    assert_int_equal(found(&nodes, "auto"), 3);
    strcpy(nodes.default_sink, "hdmi");
    assert_int_equal(found(&nodes, "auto"), 4);
    strcpy(nodes.default_sink, "headset");
    assert_int_equal(found(&nodes, "auto"), 0);
    nodes_finish(&nodes);
}

TEST(a_name_means_the_newest_node_that_gives_sound)
{
    struct nodes nodes;
    nodes_init(&nodes);
    add_node(&nodes, "1", "Audio/Sink", "speakers", NULL);
    add_node(&nodes, "2", "Stream/Output/Audio", "game", NULL);
    add_node(&nodes, "3", "Stream/Output/Audio", "game", NULL);
    add_node(&nodes, "4", "Stream/Input/Audio", "game", NULL);
    add_node(&nodes, "5", "Video/Source", "game", NULL);
    assert_int_equal(found(&nodes, "game"), 3);
    nodes_remove(&nodes, 3);
    assert_int_equal(found(&nodes, "game"), 2);
    assert_int_equal(found(&nodes, "speakers.monitor"), 1);
    assert_int_equal(found(&nodes, "game.monitor"), 0);
    assert_int_equal(found(&nodes, "speak"), 0);
    nodes_finish(&nodes);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flash_and_a_click_stay_together_for_half_an_hour),
        cmocka_unit_test(a_card_that_is_ten_times_worse_still_needs_no_cut),
        cmocka_unit_test(a_tone_stays_pure_and_as_loud_while_its_pace_changes),
        cmocka_unit_test(the_samples_and_their_opus_are_at_the_time_of_capture),
        cmocka_unit_test(lost_and_repeated_cycles_do_not_move_what_follows),
        cmocka_unit_test(sound_starts_and_ends_whole_around_the_silence_that_is_not_encoded),
        cmocka_unit_test(samples_that_are_no_sound_become_silence),
        cmocka_unit_test(after_a_peak_the_level_comes_back),
        cmocka_unit_test(at_a_constant_rate_silence_has_the_size_of_sound),
        cmocka_unit_test(auto_is_the_default_sink_or_the_best_one_and_never_a_microphone),
        cmocka_unit_test(a_name_means_the_newest_node_that_gives_sound),
    };
    return RUN_TESTS(tests, argc, argv);
}
