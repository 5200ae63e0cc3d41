#include "daemon/reload.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

static void conclude(struct reload *reload, const char *refusal)
{
    struct error error;
    if (!refusal && !reload->apply(reload->data, &reload->next, &error))
        refusal = error.text;
    if (refusal)
        log_error("the old settings stay: %s", refusal);
    else
        log_info("reloaded the settings");
    reload->status->reloading = false;
    TEXT_COPY(reload->status->reload_error, refusal ? refusal : "");
    sd_notify(0, "READY=1");
}

static void on_probed(void *data, const struct pick_report *pick, const char *reason)
{
    conclude(data, pick ? NULL : reason);
}

void reload_init(struct reload *reload, sd_event *loop)
{
    reload->probe = (struct probe){loop, on_probed, .data = reload};
}

void reload_cancel(struct reload *reload)
{
    probe_cancel(&reload->probe);
}

void reload_start(struct reload *reload, const struct dmabuf_kinds *offered)
{
    reload_cancel(reload);
    reload->status->reloading = true;
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now() / MICROSECOND);
    struct error error;
    if (!config_load(&reload->next, reload->origin, &error)) {
        conclude(reload, error.text);
        return;
    }
    unsigned effects = config_compare(reload->running, &reload->next);
    if (effects & EFFECT_ENGINE)
        probe_start(&reload->probe, &reload->next, reload->origin->instance,
                    effects & EFFECT_SESSION ? NULL : offered);
    else
        conclude(reload, NULL);
}
