"""As much of logind as KWin needs to take a graphics card. No device belongs to its seat."""

import os

import dbus.service

from scripted import bus, serve

NAME = "org.freedesktop.login1"
PATH = "/org/freedesktop/login1"
SILENT, _ = os.pipe()


class Logind(dbus.service.Object):
    """It is the manager, the session and the seat."""

    @dbus.service.method(NAME + ".Manager", "s", "o")
    def GetSession(self, name):
        return PATH

    @dbus.service.method(NAME + ".Session")
    def Activate(self):
        pass

    @dbus.service.method(NAME + ".Session", "b")
    def TakeControl(self, force):
        pass

    @dbus.service.method(NAME + ".Session", "uu", "hb")
    def TakeDevice(self, major, minor):
        return dbus.types.UnixFd(SILENT), False

    @dbus.service.method(dbus.PROPERTIES_IFACE, "ss", "v")
    def Get(self, interface, name):
        return {"Active": True, "VTNr": dbus.UInt32(0),
                "Seat": dbus.Struct(("seat-of-the-tests", PATH), signature="so")}[name]


logind = Logind(bus, PATH)
serve([NAME])
