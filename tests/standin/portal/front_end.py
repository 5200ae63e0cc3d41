"""A portal of version 1.20, for what Debian 12's is too old for: the registry, a RemoteDesktop
session that persists, tokens that work once, and the clipboard (see clipboard.py). It refuses calls
that are out of order.

The setting `node` is the id to share, and `granted` a token from before it started. It notes each
call, each `dialog` and each `violation`.
"""

import os
import socket
import uuid

import dbus.lowlevel
import dbus.service

from clipboard import clipboard_class
from scripted import bus, note, numbers, serve, settings

PREFIX = "org.freedesktop.portal."
PATH = "/org/freedesktop/portal/desktop"
ORDER = ["Register", "CreateSession", "SelectDevices", "SelectSources", "Start",
         "OpenPipeWireRemote"]

progress = {}
tokens = set()


def require(condition, rule):
    if not condition:
        note("violation", rule=rule)
        raise dbus.DBusException(rule, name=PREFIX + "Error.InvalidArgument")


def take(call, sender, **details):
    note(call, **details)
    step = min(progress.get(sender, 0), len(ORDER) - 1)
    require(call == ORDER[step], f"{call} instead of {ORDER[step]}")
    progress[sender] = step + 1


def handle(kind, sender, token):
    return f"{PATH}/{kind}/{sender[1:].replace('.', '_')}/{token}"


def respond(sender, options, **results):
    """Even before the call's own reply, which the real one may do too."""
    path = handle("request", sender, options["handle_token"])
    signal = dbus.lowlevel.SignalMessage(path, PREFIX + "Request", "Response")
    signal.set_destination(sender)
    signal.append(0, results, signature="ua{sv}")
    bus.send_message(signal)
    return path


def method(interface, arguments, results="o"):
    return dbus.service.method(interface, arguments, results, sender_keyword="sender")


class FrontEnd(clipboard_class(PREFIX + "Clipboard")):
    @method(dbus.PROPERTIES_IFACE, "s", "a{sv}")
    def GetAll(self, interface, sender):
        if interface == PREFIX + "RemoteDesktop":
            return numbers(version=2, AvailableDeviceTypes=7)
        if interface == PREFIX + "Clipboard":
            return numbers(version=1)
        return numbers(version=5, AvailableSourceTypes=7, AvailableCursorModes=7)

    @method("org.freedesktop.host.portal.Registry", "sa{sv}", "")
    def Register(self, app_id, options, sender):
        take("Register", sender, app_id=app_id)

    @method(PREFIX + "RemoteDesktop", "a{sv}")
    def CreateSession(self, options, sender):
        take("CreateSession", sender)
        session = handle("session", sender, options["session_handle_token"])
        return respond(sender, options, session_handle=session)

    @method(PREFIX + "RemoteDesktop", "oa{sv}")
    def SelectDevices(self, session, options, sender):
        take("SelectDevices", sender, **options)
        self.devices = options.get("types", dbus.UInt32(7))
        if "granted" in settings:
            tokens.add(settings.pop("granted"))
        if options.get("restore_token") not in tokens:
            note("dialog")
        tokens.discard(options.get("restore_token"))
        return respond(sender, options)

    @method(PREFIX + "ScreenCast", "oa{sv}")
    def SelectSources(self, session, options, sender):
        take("SelectSources", sender, **options)
        require(not {"persist_mode", "restore_token"} & set(options), "persisting the sources")
        return respond(sender, options)

    @method(PREFIX + "RemoteDesktop", "osa{sv}")
    def Start(self, session, window, options, sender):
        take("Start", sender)
        tokens.add(token := str(uuid.uuid4()))
        streams = dbus.Array([(settings["node"], {})], "(ua{sv})")
        return respond(sender, options, streams=streams, restore_token=token,
                       devices=self.devices, clipboard_enabled=self.clipboard_session == session)

    @method(PREFIX + "ScreenCast", "oa{sv}", "h")
    def OpenPipeWireRemote(self, session, options, sender):
        take("OpenPipeWireRemote", sender)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(os.environ["XDG_RUNTIME_DIR"] + "/pipewire-0")
            return dbus.types.UnixFd(connection)


# A class of its own, as the two interfaces share the method's name. It goes no further.
class WithScreenCast(FrontEnd):
    @method(PREFIX + "ScreenCast", "a{sv}")
    def CreateSession(self, options, sender):
        note("ScreenCast")
        return handle("request", sender, options["handle_token"])


serve([PREFIX + "Desktop"], WithScreenCast(bus, PATH).use_clipboard)
