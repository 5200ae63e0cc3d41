"""What the scripts share: the bus, settings from the test, and notes for it."""

import json
import sys

import dbus
import dbus.mainloop.glib
import dbus.service
from gi.repository import GLib

dbus.mainloop.glib.DBusGMainLoop(set_as_default=True)
bus = dbus.SessionBus()
settings = {}
notes = []


def note(event, **details):
    notes.append({"event": event, **details})


def numbers(**values):
    return {name: dbus.UInt32(value) for name, value in values.items()}


def serve(names, on_change=lambda changes: None):
    """Each line of standard input changes the settings, and is answered with the notes so far."""
    def on_line(*_):
        line = sys.stdin.readline()
        if not line:
            sys.exit()
        changes = json.loads(line)
        settings.update(changes)
        for name in names:
            bus.request_name(name)
        on_change(changes)
        bus.flush()
        print(json.dumps(notes), flush=True)
        return True

    GLib.io_add_watch(sys.stdin, GLib.IO_IN | GLib.IO_HUP, on_line)
    GLib.MainLoop().run()
