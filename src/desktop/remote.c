#include "desktop/remote.h"

#include <stdarg.h>

#include "desktop/names.h"

static struct bus_object object_for(const struct remote *remote, enum remote_part part)
{
    if (!remote->is_portal)
        return (struct bus_object){MUTTER_REMOTE_DESKTOP, remote->session,
                                   MUTTER_REMOTE_DESKTOP ".Session"};
    return (struct bus_object){PORTAL_NAME, PORTAL_PATH,
                               part == REMOTE_INPUT ? PORTAL_REMOTE_DESKTOP : PORTAL_CLIPBOARD};
}

sd_bus_message *remote_new_call(const struct remote *remote, enum remote_part part,
                                const char *method)
{
    struct bus_object object = object_for(remote, part);
    sd_bus_message *call = NULL;
    int result = bus_new_call(remote->bus, &call, &object, method);
    if (result >= 0 && remote->is_portal)
        result = sd_bus_message_append(call, "o", remote->session);
    return result < 0 ? sd_bus_message_unref(call) : call;
}

int remote_call_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *method,
                          sd_bus_message_handler_t on_reply, void *data, const char *types, ...)
{
    CLEANUP(sd_bus_message_unrefp)
    sd_bus_message *call = remote_new_call(remote, REMOTE_CLIPBOARD, method);
    va_list arguments;
    va_start(arguments, types);
    int result = sd_bus_message_appendv(call, types, arguments);
    va_end(arguments);
    return result < 0 ? result : sd_bus_call_async(remote->bus, slot, call, on_reply, data, 0);
}

int remote_match_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *signal,
                           sd_bus_message_handler_t on_signal, void *data)
{
    struct bus_object object = object_for(remote, REMOTE_CLIPBOARD);
    return sd_bus_match_signal_async(remote->bus, slot, object.name, object.path, object.interface,
                                     signal, on_signal, NULL, data);
}

bool remote_rewind(const struct remote *remote, sd_bus_message *signal)
{
    return sd_bus_message_rewind(signal, true) >= 0 &&
           (!remote->is_portal || sd_bus_message_skip(signal, "o") >= 0);
}
