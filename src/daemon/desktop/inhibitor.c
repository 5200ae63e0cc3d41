// The session's services let go when our connection closes, and logind when its descriptor does.
#include "daemon/desktop/inhibitor.h"

#include <fcntl.h>

#include "base/log.h"
#include "daemon/desktop/bus.h"

#define WHO "punktd"
#define WHY "The desktop is being streamed"

enum {
    GNOME_SUSPEND = 4,
    GNOME_IDLE = 8
};

static const struct bus_object gnome = {"org.gnome.SessionManager", "/org/gnome/SessionManager",
                                        "org.gnome.SessionManager"};
static const struct bus_object screen_saver = {
    "org.freedesktop.ScreenSaver", "/org/freedesktop/ScreenSaver", "org.freedesktop.ScreenSaver"};
static const struct bus_object power = {"org.freedesktop.PowerManagement",
                                        "/org/freedesktop/PowerManagement/Inhibit",
                                        "org.freedesktop.PowerManagement.Inhibit"};
static const struct bus_object logind = {"org.freedesktop.login1", "/org/freedesktop/login1",
                                         "org.freedesktop.login1.Manager"};

struct claim {
    unsigned wanted; // enum inhibition
    bool granted;
    int fd;
};

struct inhibitor {
    sd_bus *session, *system;
    struct claim claims[5];
    int count;
};

static int on_reply(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct claim *claim = data;
    const char *refusal = bus_refusal(reply);
    int fd = -1;
    claim->granted = !refusal;
    if (refusal)
        log_debug("Inhibit: %s", refusal);
    else if (sd_bus_message_read(reply, "h", &fd) > 0)
        claim->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return 0;
}

static struct claim *add_claim(struct inhibitor *inhibitor, unsigned wanted)
{
    struct claim *claim = &inhibitor->claims[inhibitor->count++];
    *claim = (struct claim){wanted, .fd = -1};
    return claim;
}

static void ask_session(struct inhibitor *inhibitor)
{
    sd_bus *bus = inhibitor->session;
    bus_call(bus, &gnome, "Inhibit", on_reply, add_claim(inhibitor, INHIBIT_IDLE | INHIBIT_SLEEP),
             "susu", WHO, 0, WHY, GNOME_SUSPEND | GNOME_IDLE);
    bus_call(bus, &screen_saver, "Inhibit", on_reply, add_claim(inhibitor, INHIBIT_IDLE), "ss", WHO,
             WHY);
    bus_call(bus, &power, "Inhibit", on_reply, add_claim(inhibitor, INHIBIT_SLEEP), "ss", WHO, WHY);
}

// One by one, since a user who is not at a seat may be allowed the first alone.
static void ask_logind(struct inhibitor *inhibitor)
{
    sd_bus *bus = inhibitor->system;
    bus_call(bus, &logind, "Inhibit", on_reply, add_claim(inhibitor, INHIBIT_IDLE), "ssss", "idle",
             WHO, WHY, "block");
    bus_call(bus, &logind, "Inhibit", on_reply, add_claim(inhibitor, INHIBIT_SLEEP), "ssss",
             "sleep", WHO, WHY, "block");
}

struct inhibitor *inhibitor_create(sd_event *loop, const char *folder)
{
    struct inhibitor *inhibitor = NEW(struct inhibitor);
    if (bus_connect(&inhibitor->session, loop, folder) >= 0)
        ask_session(inhibitor);
    if (bus_connect_system(&inhibitor->system, loop) >= 0)
        ask_logind(inhibitor);
    return inhibitor;
}

void inhibitor_destroy(struct inhibitor *inhibitor)
{
    if (!inhibitor)
        return;
    for (int i = 0; i < inhibitor->count; i++)
        close_fd(&inhibitor->claims[i].fd);
    sd_bus_close_unref(inhibitor->session);
    sd_bus_close_unref(inhibitor->system);
    free(inhibitor);
}

unsigned inhibitor_granted(const struct inhibitor *inhibitor)
{
    unsigned granted = 0;
    for (int i = 0; inhibitor && i < inhibitor->count; i++)
        granted |= inhibitor->claims[i].granted ? inhibitor->claims[i].wanted : 0;
    return granted;
}
