"""Mutter's two interfaces, for what a headless one cannot do: have a real monitor come and go.

Settings: `node`, and `monitors`, a list of connectors whose first is the primary. It notes each
`record` with its `connector`, which is None for a virtual monitor. While `inhibited`, as under
GNOME's lock screen, it has no sessions. `close=True` ends the session, as "Stop sharing" does.
"""

import dbus.service

from scripted import bus, note, serve, settings

DISPLAY = "org.gnome.Mutter.DisplayConfig"
CAST = "org.gnome.Mutter.ScreenCast"
CAST_PATH = "/org/gnome/Mutter/ScreenCast"
STATE = "ua((ssss)a(siiddada{sv})a{sv})a(iiduba(ssss)a{sv})a{sv}"


class Display(dbus.service.Object):
    @dbus.service.method(DISPLAY, "", STATE)
    def GetCurrentState(self):
        logical = [(0, 0, 1.0, 0, index == 0, [(connector, "", "", "")], {})
                   for index, connector in enumerate(settings["monitors"])]
        return 1, [], logical, {}

    @dbus.service.signal(DISPLAY)
    def MonitorsChanged(self):
        pass


class Cast(dbus.service.Object):
    """It is its own session and stream."""

    connector = None

    def record(self, connector):
        if connector and connector not in settings["monitors"]:
            raise dbus.DBusException("Unknown monitor")
        note("record", connector=connector)
        self.connector = connector
        return CAST_PATH

    @dbus.service.method(CAST, "a{sv}", "o")
    def CreateSession(self, options):
        if settings.get("inhibited"):
            raise dbus.DBusException("Session creation inhibited")
        return CAST_PATH

    @dbus.service.method(CAST + ".Session", "sa{sv}", "o")
    def RecordMonitor(self, connector, options):
        return self.record(connector)

    @dbus.service.method(CAST + ".Session", "a{sv}", "o")
    def RecordVirtual(self, options):
        return self.record(None)

    @dbus.service.method(CAST + ".Session")
    def Start(self):
        self.PipeWireStreamAdded(settings["node"])

    @dbus.service.signal(CAST + ".Session")
    def Closed(self):
        pass

    @dbus.service.signal(CAST + ".Stream", "u")
    def PipeWireStreamAdded(self, node):
        pass


def on_change(changes):
    if changes.get("inhibited") or changes.get("close"):
        cast.Closed()
    if changes.get("close") and not cast.connector:  # its virtual monitor goes with it
        display.MonitorsChanged()
    if "monitors" in changes:
        display.MonitorsChanged()
        if cast.connector and cast.connector not in changes["monitors"]:
            cast.Closed()


display = Display(bus, "/org/gnome/Mutter/DisplayConfig")
cast = Cast(bus, CAST_PATH)
serve([DISPLAY, CAST], on_change)
