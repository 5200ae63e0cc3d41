#include "daemon/reload.h"

#include <inttypes.h>
#include <string.h>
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
    path_check_cancel(reload->path_check);
    reload->path_check = NULL;
    probe_cancel(&reload->probe);
}

static void on_path_checked(void *data, const char *refusal)
{
    struct reload *reload = data;
    reload->path_check = NULL;
    unsigned effects = config_compare(reload->running, &reload->next);
    if (!refusal && effects & EFFECT_ENGINE)
        probe_start(&reload->probe, &reload->next, reload->origin->instance,
                    reload->has_offer && !(effects & EFFECT_SESSION) ? &reload->offered : NULL);
    else
        conclude(reload, refusal);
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
    reload->has_offer = offered != NULL;
    if (offered)
        reload->offered = *offered;
    const char *path = reload->next.record_path;
    if (path[0] && strcmp(path, reload->running->record_path) != 0)
        reload->path_check = path_check_start(reload->probe.loop, path, on_path_checked, reload);
    if (!reload->path_check)
        on_path_checked(reload, NULL);
}
