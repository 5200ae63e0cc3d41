#include "desktop/locks.h"

#include <linux/input-event-codes.h>

#include "desktop/names.h"

#define PROPERTIES "org.freedesktop.DBus.Properties"

enum {
    UNKNOWN = -1
};

struct locks {
    sd_bus_slot *match, *call;
    int caps, num;
};

static int on_properties(sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    struct locks *locks = data;
    const struct bus_key keys[] = {
        {"CapsLockState", "b", &locks->caps}, {"NumLockState", "b", &locks->num}, {0}};
    bus_read_keys(message, keys);
    return 0;
}

static int on_changed(sd_bus_message *signal, void *data, sd_bus_error *error)
{
    return sd_bus_message_skip(signal, "s") < 0 ? 0 : on_properties(signal, data, error);
}

struct locks *locks_create(const struct remote *remote)
{
    struct locks *locks = NEW(struct locks);
    locks->caps = locks->num = UNKNOWN;
    if (!remote->is_portal &&
        sd_bus_match_signal_async(remote->bus, &locks->match, MUTTER_REMOTE_DESKTOP,
                                  remote->session, PROPERTIES, "PropertiesChanged", on_changed,
                                  NULL, locks) >= 0)
        sd_bus_call_method_async(remote->bus, &locks->call, MUTTER_REMOTE_DESKTOP, remote->session,
                                 PROPERTIES, "GetAll", on_properties, locks, "s",
                                 MUTTER_REMOTE_DESKTOP ".Session");
    return locks;
}

void locks_destroy(struct locks *locks)
{
    sd_bus_slot_unref(locks->match);
    sd_bus_slot_unref(locks->call);
    free(locks);
}

bool locks_need_tap(struct locks *locks, uint32_t code, bool on)
{
    int *state = code == KEY_CAPSLOCK ? &locks->caps : code == KEY_NUMLOCK ? &locks->num : NULL;
    if (!state || *state == UNKNOWN || *state == on)
        return false;
    *state = on;
    return true;
}
