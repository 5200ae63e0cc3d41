#include "daemon/services.h"

#include "base/log.h"
#include "daemon/moonlight/moonlight.h"
#include "daemon/output/outputs.h"
#include "daemon/share.h"
#include "daemon/web/web.h"

static const struct service_type *const types[SERVICE_COUNT] = {
    [SERVICE_WEB] = &web_service,
    [SERVICE_SHARE] = &share_service,
    [SERVICE_MOONLIGHT] = &moonlight_service,
    [SERVICE_OUTPUTS] = &outputs_service,
};

void services_init(struct services *services, struct host *host)
{
    for (int i = 0; i < SERVICE_COUNT; i++)
        services->of[i] = types[i]->create(host);
}

void services_finish(struct services *services)
{
    for (int i = SERVICE_COUNT - 1; i >= 0; i--)
        types[i]->destroy(services->of[i]);
}

bool services_configure(struct services *services, const struct config *config,
                        const struct config *before, struct error *error)
{
    int done = 0;
    while (done < SERVICE_COUNT && types[done]->configure(services->of[done], config, error))
        done++;
    for (int i = 0; done < SERVICE_COUNT && before && i < done; i++) {
        struct error trouble;
        if (!types[i]->configure(services->of[i], before, &trouble))
            log_error("cannot go back to the old settings: %s", trouble.text);
    }
    return done == SERVICE_COUNT;
}

bool services_any_active(const struct services *services)
{
    for (int i = 0; i < SERVICE_COUNT; i++) {
        if (types[i]->is_active(services->of[i]))
            return true;
    }
    return false;
}

void services_describe(const struct services *services, json_t *status)
{
    for (int i = 0; i < SERVICE_COUNT; i++)
        types[i]->describe(services->of[i], status);
}
