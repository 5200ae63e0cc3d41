#include "engine/pacer.h"

#include <math.h>

#include "encode/encoder.h"

// How early a frame may be. A fixed tick would drop frames of a source that jitters or runs at
// 59.94; this drops only what exceeds the ceiling in the long run.
#define JITTER (25 * MILLISECOND)
// By what part the rate may differ from the ceiling, to keep in step with the source.
#define MOST_LEAN 0.01

// How far back missed turns are made up for.
#define CATCH_UP SECOND

#define STILL_AFTER (250 * MILLISECOND)
enum {
    SHARPEN_FRAMES = 120, // at most: encoders say when they are done
    SHARPEN_FRAMES_AT_ANY_COST = 3
};

// Debts, in seconds of the bitrate: what a sudden change may borrow, and where frames have to wait
// because even the worst quality is too much.
#define USUAL_DEBT 0.2
#define WORST_DEBT 0.5

// In bits. A keyframe of dense text takes up to five times that, and crosses 1 Mbit/s in a second.
#define PREVIEW_BUDGET 200000.0

#define LONG_HOLD (100 * MILLISECOND)
#define DOUBT_LASTS (500 * MILLISECOND)

// Budgets assume at least this rate, since a screen that is slow now may be fast in a moment.
#define SLOWEST_FPS 15.0

void pacer_init(struct pacer *pacer, double fps, int bitrate)
{
    *pacer = (struct pacer){fps, bitrate, .interval = 1 / fps, .steady_fps = fps};
}

// When the debt will be down to this many seconds of the bitrate; 0 if it is already.
static int64_t repaid_to(const struct pacer *pacer, double seconds)
{
    double excess = pacer->debt / pacer->bitrate - seconds;
    return excess > 0 ? pacer->last + (int64_t)(excess / BITRATE_AIM * SECOND) : 0;
}

void pacer_note_arrival(struct pacer *pacer, int64_t now)
{
    int64_t gap =
        earlier(now - pacer->arrived, earlier((int64_t)(SECOND / pacer->fps), 2 * JITTER));
    pacer->arrival_gap += (gap - pacer->arrival_gap) / 4;
    pacer->arrived = now;
}

// A faster source soon is as early as it may be, and stays so: that is its beat. A frame that comes
// too soon for the beat is taken only if no other follows.
int64_t pacer_next_frame(const struct pacer *pacer)
{
    int64_t beat = pacer->due - JITTER, leeway = pacer->arrival_gap / 2;
    return later(repaid_to(pacer, WORST_DEBT),
                 pacer->arrived >= beat - leeway ? beat - leeway : beat + leeway);
}

// The time that a frame counts for, if it is taken now.
static int64_t turn_at(const struct pacer *pacer, int64_t now)
{
    // The beat leans towards the source. Otherwise one at 60.05 or 119.88 would drift through it.
    int64_t offset = now - (pacer->due - JITTER), most = (int64_t)(MOST_LEAN * SECOND / pacer->fps);
    if (llabs(offset) < pacer->arrival_gap / 2)
        return pacer->due + later(earlier(offset / 8, most), -most);
    return pacer->steady ? pacer->due : later(pacer->due, now);
}

int64_t pacer_missed_turn(const struct pacer *pacer, int64_t time)
{
    if (!pacer->steady || !pacer->shown || time <= later(pacer->due + 2 * JITTER, pacer->shown))
        return 0;
    return later(later(pacer->due + JITTER, pacer->shown), time - CATCH_UP);
}

void pacer_place(struct pacer *pacer, int64_t time)
{
    pacer->shown = later(pacer->shown, time);
    if (pacer->steady) // a late frame still takes its own turn, so that none goes unused
        pacer->due = later(pacer->due, pacer->shown - 2 * JITTER);
}

int64_t pacer_next_sharpening(const struct pacer *pacer)
{
    if (pacer->sharpen_frames == 0)
        return NEVER;
    // It lets the next frame's time pass first, so that it never takes the turn of a source that
    // runs at a low ceiling. And it waits until it has bits to spend.
    return later(later(pacer->sharpen_at, pacer->due + JITTER), repaid_to(pacer, 0));
}

int64_t pacer_next_repeat(const struct pacer *pacer)
{
    if (pacer->steady)
        return later(pacer->due + JITTER, repaid_to(pacer, WORST_DEBT));
    if (!pacer->min_fps)
        return NEVER;
    return pacer->last +
           later((int64_t)(SECOND / pacer->min_fps), (int64_t)(SECOND / pacer->fps) + JITTER);
}

static void measure_rate(struct pacer *pacer, double elapsed)
{
    double slowest = fmin(SLOWEST_FPS, pacer->fps);
    pacer->interval += (fmin(elapsed, 1 / slowest) - pacer->interval) / 8;
    double fps = fmin(1 / pacer->interval, pacer->fps);
    // Too high a figure only wastes bits; too low a one breaks the ceiling.
    if (fps > pacer->steady_fps || fps < 0.7 * pacer->steady_fps)
        pacer->steady_fps = fmin(1.1 * fps, pacer->fps);
}

int64_t pacer_take(struct pacer *pacer, int64_t now, enum frame_kind kind)
{
    double elapsed = (double)(now - pacer->last) / SECOND;
    if (pacer->last && (kind == FRAME_NEW || pacer->steady))
        measure_rate(pacer, elapsed);
    pacer->debt = fmax(pacer->debt - elapsed * BITRATE_AIM * pacer->bitrate, 0);
    pacer->last = now;
    if (kind != FRAME_REPEAT || pacer->steady)
        pacer->due = turn_at(pacer, now) + (int64_t)(SECOND / pacer->fps);
    if (kind == FRAME_NEW) {
        pacer->sharp = false;
        pacer->sharpen_frames = SHARPEN_FRAMES;
        pacer->sharpen_at = now + STILL_AFTER;
    } else if (kind == FRAME_SHARPENING) {
        pacer->sharpen_frames--;
    }

    double share = BITRATE_AIM * pacer->bitrate * fmax(pacer->interval, 1 / pacer->fps);
    double credit = USUAL_DEBT * pacer->bitrate - pacer->debt;
    double budget = fmax(share + credit / 2, share / 4);
    if (kind == FRAME_NEW && now < pacer->doubt_ends)
        budget = fmin(budget, share);
    pacer->after_pause = pacer->preview;
    return (int64_t)(pacer->preview ? fmin(budget, PREVIEW_BUDGET) : budget);
}

void pacer_spend(struct pacer *pacer, size_t bytes, bool sharp)
{
    pacer->debt += 8 * (double)bytes;
    pacer->sharp |= sharp;
    // Each step of sharpening costs more than the last. It ends where a change would have to wait.
    bool too_dear = pacer->debt > WORST_DEBT * pacer->bitrate &&
                    pacer->sharpen_frames <= SHARPEN_FRAMES - SHARPEN_FRAMES_AT_ANY_COST;
    if (sharp || too_dear)
        pacer->sharpen_frames = 0;
}

void pacer_set_bitrate(struct pacer *pacer, int bitrate)
{
    // A debt run up at a high bitrate must not silence a low one for minutes.
    pacer->debt = fmin(pacer->debt, WORST_DEBT * bitrate);
    if (bitrate > pacer->bitrate && !pacer->sharp)
        pacer->sharpen_frames = SHARPEN_FRAMES;
    pacer->bitrate = bitrate;
}

void pacer_set_hold(struct pacer *pacer, bool hold, int64_t now)
{
    if (hold == (pacer->held_since != 0))
        return;
    if (!hold && pacer->last)
        pacer->last += now - later(pacer->held_since, pacer->last);
    if (!hold && now - pacer->held_since >= LONG_HOLD) {
        pacer->after_pause = true;
        pacer->doubt_ends = now + DOUBT_LASTS;
    }
    pacer->held_since = hold ? now : 0;
}
