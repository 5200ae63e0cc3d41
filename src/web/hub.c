#include "web/hub.h"

#include "base/clock.h"
#include "base/log.h"

bool hub_post(struct hub *hub, struct letter *letter)
{
    hub->has_posted = true;
    return exchange_post(hub->exchange, TO_DAEMON, letter);
}

void hub_note_refusal(struct hub *hub, const char *address, const char *reason)
{
    int64_t now = clock_now();
    hub->census.refused++;
    if (now - hub->last_refusal_logged < SECOND)
        return;
    hub->last_refusal_logged = now;
    log_warning("refused %s: %s", address, reason);
}
