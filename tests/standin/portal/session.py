"""A screen saver, GNOME's session manager, a power manager and logind, all on the session bus.

The setting `locked` is the screen's state. It notes each `inhibit` and each `release`, with `who`
was asked.
"""

import os

import dbus.service
from gi.repository import GLib

from scripted import bus, note, serve, settings

SCREEN_SAVER = "org.freedesktop.ScreenSaver"
GNOME = "org.gnome.SessionManager"
POWER = "org.freedesktop.PowerManagement"
LOGIND = "org.freedesktop.login1"


def hold_while_connected(who, sender):
    note("inhibit", who=who)
    bus.watch_name_owner(sender, lambda owner: owner or note("release", who=who))
    return 1


class ScreenSaver(dbus.service.Object):
    @dbus.service.method(SCREEN_SAVER, "", "b")
    def GetActive(self):
        return settings.get("locked", False)

    @dbus.service.signal(SCREEN_SAVER, "b")
    def ActiveChanged(self, active):
        pass

    @dbus.service.method(SCREEN_SAVER, "ss", "u", sender_keyword="sender")
    def Inhibit(self, application, reason, sender):
        return hold_while_connected("screen saver", sender)


class Gnome(dbus.service.Object):
    @dbus.service.method(GNOME, "susu", "u", sender_keyword="sender")
    def Inhibit(self, application, window, reason, flags, sender):
        return hold_while_connected(f"GNOME {flags:d}", sender)


class Power(dbus.service.Object):
    @dbus.service.method(POWER + ".Inhibit", "ss", "u", sender_keyword="sender")
    def Inhibit(self, application, reason, sender):
        return hold_while_connected("power", sender)


class Logind(dbus.service.Object):
    @dbus.service.method(LOGIND + ".Manager", "ssss", "h")
    def Inhibit(self, what, application, reason, mode):
        who = f"logind {mode} {what}"
        note("inhibit", who=who)
        ours, theirs = os.pipe()
        GLib.io_add_watch(ours, GLib.IO_HUP, lambda *_: note("release", who=who))
        with open(theirs, "wb") as lock:
            return dbus.types.UnixFd(lock)


def on_change(changes):
    if "locked" in changes:
        screen_saver.ActiveChanged(changes["locked"])


screen_saver = ScreenSaver(bus, "/org/freedesktop/ScreenSaver")
Gnome(bus, "/org/gnome/SessionManager")
Power(bus, "/org/freedesktop/PowerManagement/Inhibit")
Logind(bus, "/org/freedesktop/login1")
serve([SCREEN_SAVER, GNOME, POWER, LOGIND], on_change)
