#include "daemon/requests.h"

#include <string.h>

#include "base/limits.h"
#include "desktop/desktop.h"
#include "web/web.h"

void requests_reload(struct daemon *daemon)
{
    if (!daemon->quitting)
        reload_start(&daemon->reload, supervisor_offer(daemon->supervisor));
}

static bool forget_permission(struct daemon *daemon, struct error *error)
{
    const char *source = daemon->status.source;
    if (!source || strcmp(source, "portal") == 0)
        parts_restart_session(daemon);
    return desktop_forget_permission(daemon->origin->instance, error);
}

static bool obey(struct daemon *daemon, const char *command, int bitrate, struct error *error)
{
    if (strcmp(command, "keyframe") == 0)
        supervisor_request_keyframe(daemon->supervisor);
    else if (strcmp(command, "bitrate") == 0 && bitrate >= BITRATE_MIN && bitrate <= BITRATE_MAX)
        supervisor_set_bitrate(daemon->supervisor, bitrate);
    else if (strcmp(command, "reload") == 0)
        requests_reload(daemon);
    else if (strcmp(command, "forget") == 0)
        return forget_permission(daemon, error);
    else if (strcmp(command, "status") != 0)
        return fail(error, "the daemon does not understand this request");
    return true;
}

json_t *requests_answer(void *data, const json_t *request, struct error *error)
{
    struct daemon *daemon = data;
    const char *command = "";
    int bitrate = 0, view_only = false, rotate = false;
    json_unpack((json_t *)request, "{ss s?i s?b s?b}", "command", &command, "bitrate", &bitrate,
                "view_only", &view_only, "rotate", &rotate);
    if (strcmp(command, "link") == 0)
        return web_link(consumers_find(daemon->consumers, &web_consumer), view_only, rotate, error);
    return obey(daemon, command, bitrate, error) ? parts_describe(daemon) : NULL;
}
