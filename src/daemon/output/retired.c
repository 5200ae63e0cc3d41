#include "daemon/output/retired.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/queue.h"
#include "daemon/output/output.h"

// How long systemd is asked to wait beyond an output's own deadline.
#define GRACE (5 * SECOND)

struct retired {
    struct queue_item item;
    struct output *output;
};

static struct queue retired_outputs;
static bool has_lost_some;

void retire_output(struct output *output)
{
    if (!output)
        return;
    output_stop(output);
    struct retired *retired = NEW(struct retired);
    retired->output = output;
    queue_push(&retired_outputs, &retired->item, 0);
}

static void destroy(struct retired *retired)
{
    has_lost_some |= !output_destroy(retired->output);
    free(retired);
}

bool retired_outputs_reap(void)
{
    for (size_t left = retired_outputs.count; left > 0; left--) {
        struct retired *retired = queue_pop(&retired_outputs);
        if (output_join(retired->output, 0))
            destroy(retired);
        else
            queue_push(&retired_outputs, &retired->item, 0);
    }
    return retired_outputs.count > 0;
}

static void wait_for(struct output *output)
{
    for (bool has_told = false; !output_join(output, clock_now() + SECOND); has_told = true) {
        int64_t left = output_deadline(output) - clock_now();
        if (left <= 0)
            return;
        if (!has_told)
            log_info("still writing the rest of the stream");
        sd_notifyf(0, "WATCHDOG=1\nEXTEND_TIMEOUT_USEC=%" PRId64, (left + GRACE) / MICROSECOND);
    }
}

bool retired_outputs_finish(void)
{
    for (struct retired *retired; (retired = queue_pop(&retired_outputs));) {
        wait_for(retired->output);
        destroy(retired);
    }
    return !has_lost_some;
}
