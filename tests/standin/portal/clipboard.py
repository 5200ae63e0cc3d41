"""The Clipboard interface, which is the same in front of the portal and behind it. Settings:

  copy=TEXT     an application copies this
  paste=True    one asks for the clipboard's text, which is noted as `pasted`
"""

import os

import dbus.service

from scripted import note, settings

TEXT = "text/plain;charset=utf-8"


def clipboard_class(interface):
    class Clipboard(dbus.service.Object):
        clipboard_session = None
        pipes = {}

        def use_clipboard(self, changes):
            if "copy" in changes:
                self.SelectionOwnerChanged(self.clipboard_session, {
                    "mime_types": ["image/png", TEXT], "session_is_owner": False})
            if changes.get("paste"):
                self.SelectionTransfer(self.clipboard_session, TEXT, 7)

        @dbus.service.method(interface, "oa{sv}")
        def RequestClipboard(self, session, options):
            note("RequestClipboard")
            self.clipboard_session = session

        @dbus.service.method(interface, "oa{sv}")
        def SetSelection(self, session, options):
            assert session == self.clipboard_session
            note("SetSelection", **options)
            self.SelectionOwnerChanged(session, {**options, "session_is_owner": True})

        @dbus.service.method(interface, "os", "h")
        def SelectionRead(self, session, mime_type):
            note("SelectionRead", type=mime_type)
            theirs, ours = os.pipe()
            with open(theirs, "rb") as lent, open(ours, "wb") as pipe:
                pipe.write(settings["copy"].encode())
                return dbus.types.UnixFd(lent)

        @dbus.service.method(interface, "ou", "h")
        def SelectionWrite(self, session, serial):
            self.pipes[serial], theirs = os.pipe()
            with open(theirs, "wb") as lent:
                return dbus.types.UnixFd(lent)

        @dbus.service.method(interface, "oub")
        def SelectionWriteDone(self, session, serial, success):
            with open(self.pipes.pop(serial), "rb") as pipe:
                note("pasted", text=pipe.read1().decode() if success else None)

        @dbus.service.signal(interface, "oa{sv}")
        def SelectionOwnerChanged(self, session, options):
            pass

        @dbus.service.signal(interface, "osu")
        def SelectionTransfer(self, session, mime_type, serial):
            pass

    return Clipboard
