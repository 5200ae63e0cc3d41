#include "daemon/stream/witness.h"

#include "base/log.h"
#include "base/text.h"

static void on_report(void *data, const struct report *report)
{
    if (report->type == REPORT_PICK)
        ((struct witness *)data)->passed = clock_now();
}

static void on_ended(void *data, UNUSED const struct engine_end *end)
{
    witness_dismiss(data);
}

// One that cannot be started, or fails, leaves the engine to its time limit.
static void call(struct witness *witness, const struct host *host, const char *route,
                 const char *encoder)
{
    static const struct engine_process_events events = {on_report, on_ended};
    log_debug("a frame is overdue: trying route %s and encoder %s beside it", route, encoder);
    struct engine_start start = {.is_witness = true, .config = host->config};
    TEXT_COPY(start.instance, host->instance);
    TEXT_COPY(start.config.route, route);
    if (*encoder) // a raw stream has none
        TEXT_COPY(start.config.encoder, encoder);
    struct error unreported;
    *witness = (struct witness){.started = clock_now()};
    witness->engine = engine_process_create(host->loop, &start, &events, witness, &unreported);
}

bool witness_confirms(struct witness *witness, const struct overdue_report *overdue,
                      const struct host *host, const struct choice_report *choice)
{
    // Only one whose whole run lies within the frame's wait proves anything.
    if (witness->started >= overdue->since)
        return witness->passed && witness->passed < overdue->now;
    if (!witness->engine && choice->route[0])
        call(witness, host, choice->route,
             strcmp(overdue->culprit, choice->route) == 0 ? choice->encoder : overdue->culprit);
    return false;
}

void witness_dismiss(struct witness *witness)
{
    engine_process_destroy(witness->engine);
    witness->engine = NULL;
}
