#include "daemon/web/files/throttle.h"

#include <math.h>

#define QUEUE_TARGET (10 * MILLISECOND)
// For the timers and threads at both ends.
#define SLACK (40 * MILLISECOND)

#define JITTER_WEIGHT 5
#define JITTER_PROBES 16
#define STEPS_TO_START 50

// In bytes a second.
#define RATE_MIN 16e3
#define RATE_FIRST 128e3
#define RATE_MAX 1e9

void throttle_restart(struct throttle *throttle)
{
    *throttle = (struct throttle){.rate = RATE_FIRST, .probed = throttle->probed};
}

bool throttle_start_probe(struct throttle *throttle, int64_t now)
{
    if (throttle->probed)
        return false;
    throttle->probed = now;
    return true;
}

// Wi-Fi and a busy machine delay probes at random, and no lower rate would mend that. A queue of
// the files' own making does not go away by itself, so only quicker probes count as jitter.
static double tolerance(const struct throttle *throttle)
{
    return JITTER_WEIGHT * throttle->jitter;
}

// One late probe may be a keyframe, so it only takes back the last step. A queue that shrinks needs
// no more help.
static void adjust(struct throttle *throttle, int64_t queue)
{
    double target = QUEUE_TARGET + tolerance(throttle);
    double step = throttle->phase == THROTTLE_STARTING ? 1.2 : 1.02;
    if ((double)queue <= target) {
        throttle->rate *= throttle->was_used_up ? pow(step, 1 - (double)queue / target) : 1;
    } else if ((double)throttle->last_queue <= target) {
        throttle->rate /= step;
    } else if (queue >= throttle->last_queue) {
        throttle->rate *= (double)queue > 4 * target ? 0.6 : 0.85;
        throttle->phase = THROTTLE_STEADY;
        throttle->steps = 0;
    }
    if (++throttle->steps > STEPS_TO_START) // the link has far more room than it had
        throttle->phase = THROTTLE_STARTING;
    throttle->rate = fmin(fmax(throttle->rate, RATE_MIN), RATE_MAX);
}

void throttle_finish_probe(struct throttle *throttle, int64_t now)
{
    if (!throttle->probed)
        return;
    int64_t trip = now - throttle->probed;
    // A delay that outlasts the least rate is not the files' doing: the path has changed.
    if (throttle->phase == THROTTLE_MEASURING || throttle->rate == RATE_MIN) {
        throttle->phase = THROTTLE_STARTING;
        throttle->shortest_trip = trip;
    }
    if (trip < throttle->shortest_trip)
        throttle->shortest_trip = trip;
    int64_t queue = trip - throttle->shortest_trip;
    double drop = fmax((double)(throttle->last_queue - queue), 0);
    throttle->jitter += (drop - throttle->jitter) / JITTER_PROBES;
    adjust(throttle, queue);
    throttle->last_queue = queue;
    throttle->probed = 0;
    throttle->was_used_up = false;
}

// The longest that a probe or a piece of a file takes on a link with no queue.
static double patience(const struct throttle *throttle)
{
    return (double)throttle->shortest_trip + SLACK + tolerance(throttle);
}

int64_t throttle_budget(struct throttle *throttle, int64_t now)
{
    double time = fmin((double)(now - throttle->last_budget), SLACK / 2.0 + tolerance(throttle));
    throttle->last_budget = now;
    bool is_overdue = throttle->probed && (double)(now - throttle->probed) > patience(throttle);
    if (throttle->phase == THROTTLE_MEASURING || is_overdue)
        return 0;
    return (int64_t)(throttle->rate * time / SECOND);
}

int64_t throttle_window(const struct throttle *throttle)
{
    return (int64_t)(throttle->rate * patience(throttle) / SECOND);
}
