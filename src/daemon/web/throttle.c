#include "daemon/web/throttle.h"

#include <math.h>

#define QUEUE_TARGET (10 * MILLISECOND)
// For the timers and threads at both ends.
#define SLACK (40 * MILLISECOND)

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

// One late probe may be a busy browser or a keyframe, so it only takes back the last step. A queue
// that shrinks needs no more help.
static void adjust(struct throttle *throttle, int64_t queue)
{
    double step = throttle->phase == THROTTLE_STARTING ? 1.2 : 1.02;
    if (queue <= QUEUE_TARGET) {
        throttle->rate *= throttle->was_used_up ? pow(step, 1 - (double)queue / QUEUE_TARGET) : 1;
    } else if (throttle->last_queue <= QUEUE_TARGET) {
        throttle->rate /= step;
    } else if (queue >= throttle->last_queue) {
        throttle->rate *= queue > 4 * QUEUE_TARGET ? 0.6 : 0.85;
        throttle->phase = THROTTLE_STEADY;
    }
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
    adjust(throttle, trip - throttle->shortest_trip);
    throttle->last_queue = trip - throttle->shortest_trip;
    throttle->probed = 0;
    throttle->was_used_up = false;
}

int64_t throttle_budget(struct throttle *throttle, int64_t now)
{
    double time = fmin((double)(now - throttle->last_budget), SLACK / 2.0);
    throttle->last_budget = now;
    bool is_overdue = throttle->probed && now - throttle->probed > throttle->shortest_trip + SLACK;
    if (throttle->phase == THROTTLE_MEASURING || is_overdue)
        return 0;
    return (int64_t)(throttle->rate * time / SECOND);
}

int64_t throttle_window(const struct throttle *throttle)
{
    return (int64_t)(throttle->rate * (double)(throttle->shortest_trip + SLACK) / SECOND);
}
