// The table of services, and all of them as one.
#pragma once

#include "daemon/stream/host.h"

// The outputs come last, since a refused reload cannot take back the end of a recording.
enum service {
    SERVICE_WEB,
    SERVICE_SHARE,
    SERVICE_MOONLIGHT,
    SERVICE_OUTPUTS,
    SERVICE_COUNT
};

struct services {
    void *of[SERVICE_COUNT];
};

void services_init(struct services *services, struct host *host);
void services_finish(struct services *services);

// After a failure they are set as in `before`, which is NULL the first time.
bool services_configure(struct services *services, const struct config *config,
                        const struct config *before, struct error *error);

bool services_any_active(const struct services *services);
void services_describe(const struct services *services, json_t *status);
