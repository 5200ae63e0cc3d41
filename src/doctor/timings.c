#include "doctor/timings.h"

#include "base/clock.h"
#include "base/samples.h"

enum {
    WARM_UP = 4,
    LEAST_FRAMES = 10,
    MOST_FRAMES = 200
};
#define DURATION (1500 * MILLISECOND)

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
    times[TIMED_CONVERT] = converted - start;
    times[TIMED_CURSOR] = moved - converted;
    times[TIMED_ENCODE] = clock_now() - moved;
    return true;
}

static bool time_frames(struct card_player *player, struct timing timings[TIMED_COUNT],
                        struct error *error)
{
    static struct samples samples[TIMED_COUNT];
    int64_t end = NEVER;
    for (int frame = -WARM_UP; frame < LEAST_FRAMES || (frame < MOST_FRAMES && clock_now() < end);
         frame++) {
        int64_t times[TIMED_COUNT];
        if (frame == 0)
            end = clock_now() + DURATION;
        if (!time_frame(player, frame + WARM_UP, times, error))
            return false;
        for (int i = 0; frame >= 0 && i < TIMED_COUNT; i++)
            samples_add(&samples[i], times[i]);
    }
    for (int i = 0; i < TIMED_COUNT; i++)
        timings[i] = (struct timing){milliseconds(samples_percentile(&samples[i], 50)),
                                     milliseconds(samples_percentile(&samples[i], 99))};
    return true;
}

bool timings_measure(struct rig *rig, struct timing timings[TIMED_COUNT], struct error *error)
{
    const struct rig_setup *setup = rig->setup;
    struct card_player player;
    bool measured =
        card_player_init(&player, &rig->chain, setup->width, setup->height, setup->config->bitrate,
                         fraction_value(setup->config->fps), error) &&
        time_frames(&player, timings, error);
    card_player_finish(&player);
    return measured;
}
