#include "daemon/desktop/bus.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct bus_object bus_itself = {"org.freedesktop.DBus", "/org/freedesktop/DBus",
                                      "org.freedesktop.DBus"};

static int open_private(sd_bus **bus, const char *folder)
{
    char address[PATH_MAX];
    snprintf(address, sizeof address, "unix:path=%s/bus", folder);
    int result = sd_bus_new(bus);
    if (result >= 0)
        result = sd_bus_set_address(*bus, address);
    if (result >= 0)
        result = sd_bus_set_bus_client(*bus, true);
    return result < 0 ? result : sd_bus_start(*bus);
}

// Closing on exit would flush, and so wait for a bus that does not answer. Keys are also still
// released after the loop has ended.
static int attach(sd_bus **bus, sd_event *loop, int result)
{
    if (result >= 0)
        result = sd_bus_attach_event(*bus, loop, SD_EVENT_PRIORITY_NORMAL);
    if (result >= 0)
        result = sd_bus_set_close_on_exit(*bus, false);
    if (result < 0)
        *bus = sd_bus_close_unref(*bus);
    return result;
}

int bus_connect(sd_bus **bus, sd_event *loop, const char *folder)
{
    return attach(bus, loop, *folder ? open_private(bus, folder) : sd_bus_open_user(bus));
}

int bus_connect_system(sd_bus **bus, sd_event *loop)
{
    return attach(bus, loop, sd_bus_open_system(bus));
}

int bus_new_call(sd_bus *bus, sd_bus_message **call, const struct bus_object *object,
                 const char *method)
{
    int result = sd_bus_message_new_method_call(bus, call, object->name, object->path,
                                                object->interface, method);
    return result < 0 ? result : sd_bus_message_set_auto_start(*call, false);
}

int bus_call(sd_bus *bus, const struct bus_object *object, const char *method,
             sd_bus_message_handler_t on_reply, void *data, const char *types, ...)
{
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *call = NULL;
    int result = bus_new_call(bus, &call, object, method);
    va_list arguments;
    va_start(arguments, types);
    if (result >= 0)
        result = sd_bus_message_appendv(call, types, arguments);
    va_end(arguments);
    return result < 0 ? result : sd_bus_call_async(bus, NULL, call, on_reply, data, 0);
}

const char *bus_refusal(sd_bus_message *reply)
{
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    return !error ? NULL : error->message ? error->message : error->name;
}

bool bus_name_is_missing(sd_bus_message *reply)
{
    return sd_bus_message_is_method_error(reply, SD_BUS_ERROR_NAME_HAS_NO_OWNER) ||
           sd_bus_message_is_method_error(reply, SD_BUS_ERROR_SERVICE_UNKNOWN);
}

bool bus_find_key(sd_bus_message *message, const char *key, const char *type)
{
    if (sd_bus_message_enter_container(message, 'a', "{sv}") <= 0)
        return false;
    while (sd_bus_message_enter_container(message, 'e', "sv") > 0) {
        const char *name = NULL;
        if (sd_bus_message_read(message, "s", &name) < 0)
            return false;
        if (strcmp(name, key) == 0)
            return sd_bus_message_enter_container(message, 'v', type) > 0;
        if (sd_bus_message_skip(message, "v") < 0 || sd_bus_message_exit_container(message) < 0)
            return false;
    }
    return false;
}

static int read_entry(sd_bus_message *message, const struct bus_key *keys)
{
    const char *name = NULL, *type = NULL;
    int result = sd_bus_message_read(message, "s", &name);
    if (result >= 0)
        result = sd_bus_message_peek_type(message, NULL, &type);
    if (result < 0)
        return result;
    for (const struct bus_key *key = keys; key->name; key++)
        if (strcmp(name, key->name) == 0 && strcmp(type, key->type) == 0)
            return sd_bus_message_read(message, "v", type, key->value);
    return sd_bus_message_skip(message, "v");
}

int bus_read_keys(sd_bus_message *message, const struct bus_key *keys)
{
    int result = sd_bus_message_enter_container(message, 'a', "{sv}");
    while (result >= 0 && (result = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
        result = read_entry(message, keys);
        if (result >= 0)
            result = sd_bus_message_exit_container(message);
    }
    return result < 0 ? result : sd_bus_message_exit_container(message);
}
