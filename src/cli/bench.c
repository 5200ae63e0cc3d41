// `punktd bench`: how long each route and encoder takes on this machine.
#include "base/clock.h"
#include "base/samples.h"
#include "base/text.h"
#include "cli/cli.h"
#include "doctor/rig.h"
#include "engine/candidates.h"

enum {
    WARM_UP = 4,
    LEAST_FRAMES = 10,
    MOST_FRAMES = 200
};
#define DURATION (1500 * MILLISECOND)

enum {
    CONVERT,
    CURSOR,
    ENCODE,
    TIMED_COUNT
};

static bool time_frame(struct card_player *player, int number, int64_t times[TIMED_COUNT],
                       struct error *error)
{
    struct packet packet;
    player->cursor.x = player->cursor.y = number % 8;
    int64_t start = clock_now();
    if (!card_player_paint(player, &player->cards[number % PLAYER_CARDS], error))
        return false;
    int64_t converted = clock_now();
    player->cursor.x += 5;
    if (!card_player_paint(player, NULL, error))
        return false;
    int64_t moved = clock_now();
    if (!card_player_encode(player, &packet, error))
        return false;
    times[CONVERT] = converted - start;
    times[CURSOR] = moved - converted;
    times[ENCODE] = clock_now() - moved;
    return true;
}

static bool time_frames(struct card_player *player, struct error *report)
{
    static struct samples samples[TIMED_COUNT];
    int64_t end = NEVER;
    for (int frame = -WARM_UP; frame < LEAST_FRAMES || (frame < MOST_FRAMES && clock_now() < end);
         frame++) {
        int64_t times[TIMED_COUNT];
        if (frame == 0)
            end = clock_now() + DURATION;
        if (!time_frame(player, frame + WARM_UP, times, report))
            return false;
        for (int i = 0; frame >= 0 && i < TIMED_COUNT; i++)
            samples_add(&samples[i], times[i]);
    }
    report->text[0] = '\0';
    for (int i = 0; i < TIMED_COUNT; i++)
        text_append(report->text, sizeof report->text, " %7.3f %7.3f ",
                    (double)samples_percentile(&samples[i], 50) / MILLISECOND,
                    (double)samples_percentile(&samples[i], 99) / MILLISECOND);
    text_append(report->text, sizeof report->text, " %s", chain_route(player->chain)->device);
    return true;
}

static bool measure(struct rig *rig, struct error *report)
{
    const struct rig_setup *setup = rig->setup;
    struct card_player player;
    bool measured =
        card_player_init(&player, &rig->chain, setup->width, setup->height, setup->config->bitrate,
                         fraction_value(setup->config->fps), report) &&
        time_frames(&player, report);
    card_player_finish(&player);
    return measured;
}

static int bench_size(const struct config *config, struct size size)
{
    printf("%dx%d in %s, all of it changing; p50 and p99 in ms\n%-17s %15s  %15s  %15s\n",
           size.width, size.height, codec_format_title(config_codec_format(config)).text, "",
           "convert", "cursor alone", "encode");
    int timed = 0;
    for (const struct encoder_type *const *encoder = all_encoders; *encoder; encoder++) {
        for (const struct route_type *const *route = all_routes; *route; route++) {
            struct rig_setup setup = {config, *route, *encoder, size.width & ~1, size.height & ~1};
            struct error report;
            if (!rig_run(&setup, measure, &report))
                continue;
            printf("%-9s %-7s%s\n", (*encoder)->name, (*route)->name, report.text);
            timed++;
        }
    }
    putchar('\n');
    return timed;
}

int command_bench(const struct invocation *invocation)
{
    const struct config *config = &invocation->config;
    int timed = config->size.width ? bench_size(config, config->size)
                                   : bench_size(config, (struct size){1920, 1080}) +
                                         bench_size(config, (struct size){3840, 2160});
    puts("What is not listed does not work here: punktd doctor says why.");
    return timed ? EXIT_SUCCESS : EXIT_FAILURE;
}
