#include "daemon/stream/probe.h"

#include "base/text.h"

static void on_report(void *data, const struct report *report)
{
    struct probe *probe = data;
    if (report->type == REPORT_PICK)
        probe->pick = report->pick;
    else if (report->type == REPORT_FATAL || report->type == REPORT_FAILED)
        probe->last_words = report->text;
}

static void on_ended(void *data, const struct engine_end *end)
{
    struct probe *probe = data;
    struct error reason;
    if (probe->last_words.text[0])
        error_set(&reason, "%s", probe->last_words.text);
    else
        error_set(&reason, "an engine tried these settings, and %s", end->how);
    probe_cancel(probe);
    probe->done(probe->data, probe->pick.encoder[0] ? &probe->pick : NULL, reason.text);
}

void probe_start(struct probe *probe, const struct config *config, const char *instance,
                 const struct dmabuf_kinds *offered)
{
    static const struct engine_process_events events = {on_report, on_ended};
    probe_cancel(probe);
    *probe = (struct probe){probe->loop, probe->done, .data = probe->data,
                            .lists_formats = probe->lists_formats};
    struct engine_start start = {.probe = true,
                                 .has_offer = offered != NULL,
                                 .lists_formats = probe->lists_formats,
                                 .config = *config};
    TEXT_COPY(start.instance, instance);
    if (offered)
        start.offered = *offered;
    struct error error;
    probe->engine = engine_process_create(probe->loop, &start, &events, probe, &error);
    if (!probe->engine)
        on_ended(probe, &(struct engine_end){.how = error.text});
}

void probe_cancel(struct probe *probe)
{
    engine_process_destroy(probe->engine);
    probe->engine = NULL;
}
