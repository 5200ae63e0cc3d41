"""A back end for xdg-desktop-portal, with a user at its dialog. Settings:

  node              the id to share
  sources=1, cursors=7, devices=0    the bits that it offers
  source_type=1, size=None    of the stream
  granted=7         the devices that the user allows, of those asked for
  answer="allow"    "deny", "dismiss", or None to leave the dialog open until there is one
  restores=True     whether a permission that was kept spares the dialog
  broken=False      Start fails at once
  outputs=True      without any, SelectSources is cancelled at once, as by wlroots' back end
  delay=0           seconds that those two failures take
  close=True        ends the sessions that there are

It notes each call, each `dialog` that it shows, and each session or request that is `closed`.
Input is noted as `input`, with the `call` and its arguments. See clipboard.py too.
"""

import time

import dbus.service

from clipboard import clipboard_class
from scripted import bus, note, numbers, serve, settings

PREFIX = "org.freedesktop.impl.portal."
RESPONSES = {"allow": 0, "deny": 1, "dismiss": 2}
KEPT = ("standin", dbus.UInt32(1), dbus.String("screen", variant_level=1))

settings.update(sources=1, cursors=7, devices=0, source_type=1, answer="allow", restores=True,
                broken=False, outputs=True, size=None, granted=7, delay=0)
sessions = {}
dialogs = []


class Session(dbus.service.Object):
    def __init__(self, path):
        super().__init__(bus, path)
        self.path = path
        self.options = {}
        self.devices = None
        sessions[path] = self

    @dbus.service.method(PREFIX + "Session")
    def Close(self):
        note("closed")
        self.remove_from_connection()
        del sessions[self.path]

    @dbus.service.signal(PREFIX + "Session")
    def Closed(self):
        pass

    def results(self):
        stream = (dbus.UInt32(settings["node"]), numbers(source_type=settings["source_type"]))
        if settings["size"]:
            stream[1]["size"] = dbus.Struct(settings["size"], signature="ii")
        results = {"streams": dbus.Array([stream], "(ua{sv})")}
        if self.devices is not None:
            results.update(numbers(devices=self.devices & settings["granted"]),
                           clipboard_enabled=back_end.clipboard_session == self.path)
        if self.options.get("persist_mode"):
            results.update(numbers(persist_mode=self.options["persist_mode"]),
                           restore_data=dbus.Struct(KEPT, signature="suv"))
        return results


def create_session(path):
    Session(path)
    return 0, {}


def select(call, path, options):
    note(call, **options)
    sessions[path].options.update(options)
    if call == "SelectSources" and not settings["outputs"]:
        time.sleep(settings["delay"])
        return RESPONSES["deny"], {}
    return RESPONSES["allow"], {}


def start(kind, path, app_id, reply):
    note("Start", kind=kind, app_id=app_id)
    session = sessions[path]
    if settings["broken"]:
        time.sleep(settings["delay"])
        reply(2, {})
    elif settings["restores"] and "restore_data" in session.options:
        reply(0, session.results())
    else:
        note("dialog")
        dialogs.append((session, reply))
        answer_dialogs()


def answer_dialogs():
    while dialogs and settings["answer"]:
        session, reply = dialogs.pop()
        response = RESPONSES[settings["answer"]]
        reply(response, {} if response else session.results())


def on_change(changes):
    back_end.use_clipboard(changes)
    answer_dialogs()
    for session in list(sessions.values()) if changes.get("close") else []:
        session.Closed()
        session.Close()


def step(interface, signature="oosa{sv}", **options):
    return dbus.service.method(PREFIX + interface, signature, "ua{sv}", **options)


def notify(name, signature):
    def record(options, *arguments):
        note("input", call=[name, *arguments, *([options] if options else [])])

    # dbus-python goes by a method's name, and counts its parameters.
    method = [lambda self, path, options, a: record(options, a),
              lambda self, path, options, a, b: record(options, a, b),
              lambda self, path, options, a, b, c: record(options, a, b, c),
              lambda self, path, options, a, b, c, d: record(options, a, b, c, d),
              ][len(signature) - 1]
    method.__name__ = "Notify" + name
    return dbus.service.method(PREFIX + "RemoteDesktop", "oa{sv}" + signature)(method)


class ScreenCast(clipboard_class(PREFIX + "Clipboard")):
    @dbus.service.method(dbus.PROPERTIES_IFACE, "s", "a{sv}")
    def GetAll(self, interface):
        if interface == PREFIX + "RemoteDesktop":
            return numbers(version=2, AvailableDeviceTypes=settings["devices"])
        return numbers(version=4, AvailableSourceTypes=settings["sources"],
                       AvailableCursorModes=settings["cursors"])

    @step("ScreenCast")
    def CreateSession(self, request, path, app_id, options):
        return create_session(path)

    @step("ScreenCast")
    def SelectSources(self, request, path, app_id, options):
        return select("SelectSources", path, options)

    @step("ScreenCast", "oossa{sv}", async_callbacks=("reply", "fail"))
    def Start(self, request, path, app_id, window, options, reply, fail):
        start("ScreenCast", path, app_id, reply)


# A class of its own, as the two interfaces share the names of methods.
class BackEnd(ScreenCast):
    @step("RemoteDesktop")
    def CreateSession(self, request, path, app_id, options):
        return create_session(path)

    @step("RemoteDesktop")
    def SelectDevices(self, request, path, app_id, options):
        sessions[path].devices = options.get("types", settings["devices"])
        if not sessions[path].devices:  # as KDE's back end does
            return 2, {}
        return select("SelectDevices", path, options)

    @step("RemoteDesktop", "oossa{sv}", async_callbacks=("reply", "fail"))
    def Start(self, request, path, app_id, window, options, reply, fail):
        start("RemoteDesktop", path, app_id, reply)

    NotifyKeyboardKeycode = notify("KeyboardKeycode", "iu")
    NotifyKeyboardKeysym = notify("KeyboardKeysym", "iu")
    NotifyPointerButton = notify("PointerButton", "iu")
    NotifyPointerMotion = notify("PointerMotion", "dd")
    NotifyPointerMotionAbsolute = notify("PointerMotionAbsolute", "udd")
    NotifyPointerAxis = notify("PointerAxis", "dd")
    NotifyPointerAxisDiscrete = notify("PointerAxisDiscrete", "ui")
    NotifyTouchDown = notify("TouchDown", "uudd")
    NotifyTouchMotion = notify("TouchMotion", "uudd")
    NotifyTouchUp = notify("TouchUp", "u")


back_end = BackEnd(bus, "/org/freedesktop/portal/desktop")
serve([PREFIX + "desktop.standin"], on_change)
