"""What a login leaves on the session bus.

Settings: `environment`, systemd's, as a dict; `names`, which it takes and answers nothing for.
"""

import dbus.service

from scripted import bus, serve, settings


class Manager(dbus.service.Object):
    @dbus.service.method(dbus.PROPERTIES_IFACE, "ss", "v")
    def Get(self, interface, name):
        assert (interface, name) == ("org.freedesktop.systemd1.Manager", "Environment")
        return dbus.Array([f"{key}={value}" for key, value in settings["environment"].items()], "s")


manager = Manager(bus, "/org/freedesktop/systemd1")
serve(["org.freedesktop.systemd1"],
      lambda changes: [bus.request_name(name) for name in changes.get("names", [])])
