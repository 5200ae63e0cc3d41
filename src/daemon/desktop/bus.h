// What every user of D-Bus here needs. All return a negative errno on failure.
#pragma once

#include <systemd/sd-bus.h>

#include "base/util.h"

#define BUS_PROPERTIES "org.freedesktop.DBus.Properties"
#define MUTTER_NAME "org.gnome.Mutter.ScreenCast"
#define MUTTER_PATH "/org/gnome/Mutter/ScreenCast"
#define MUTTER_REMOTE_DESKTOP "org.gnome.Mutter.RemoteDesktop"
#define MUTTER_DISPLAY_CONFIG "org.gnome.Mutter.DisplayConfig"

#define PORTAL_NAME "org.freedesktop.portal.Desktop"
// The names of the portal's back ends begin with this.
#define PORTAL_BACK_END "org.freedesktop.impl.portal.desktop."
#define PORTAL_PATH "/org/freedesktop/portal/desktop"
#define PORTAL_SCREEN_CAST "org.freedesktop.portal.ScreenCast"
#define PORTAL_REMOTE_DESKTOP "org.freedesktop.portal.RemoteDesktop"
#define PORTAL_CLIPBOARD "org.freedesktop.portal.Clipboard"

struct bus_object {
    const char *name, *path, *interface;
};

extern const struct bus_object bus_itself;

// Connects to the bus in a private desktop's folder or, if that is empty, to the session's.
// Close it outside its own callbacks; that also ends whatever was made through it.
int bus_connect(sd_bus **bus, sd_event *loop, const char *folder);
int bus_connect_system(sd_bus **bus, sd_event *loop);

// Unlike sd-bus's own, these start no service that is not running.
int bus_new_call(sd_bus *bus, sd_bus_message **call, const struct bus_object *object,
                 const char *method);
int bus_call(sd_bus *bus, const struct bus_object *object, const char *method,
             sd_bus_message_handler_t on_reply, void *data, const char *types, ...);

// Why a call was refused, or NULL if it was not. An error need not come with a message.
const char *bus_refusal(sd_bus_message *reply);

// Whether it was refused because nobody has that name.
bool bus_name_is_missing(sd_bus_message *reply);

// Reads on through an a{sv} to the value of `key`, if there is one of this type.
bool bus_find_key(sd_bus_message *message, const char *key, const char *type);

struct bus_key {
    const char *name, *type; // a basic one
    void *value;
};

// Reads a whole a{sv}, and from it those `keys` that are there. Their list ends with a NULL name.
int bus_read_keys(sd_bus_message *message, const struct bus_key *keys);
