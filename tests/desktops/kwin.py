"""A real KWin, as at a login: on the session bus, and with punktd's .desktop file installed."""

import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from desktops.sessions import Session
from harness import PUNKTD, ROOT, TOOLS, wait_until
from standin.portal import DESCRIPTION, LIBEXEC, PORTAL, PROGRAM, Service, wait_for_name

# KDE finds .desktop files through the menu, which Plasma's shell would bring.
MENU = """<!DOCTYPE Menu PUBLIC "-//freedesktop//DTD Menu 1.0//EN" "">
<Menu><Name>Applications</Name><DefaultAppDirs/><Include><All/></Include></Menu>
"""
# They take long to load.
EFFECTS = ["overview", "windowview", "tileseditor", "desktopgrid"]


@functools.cache
def kwin_casts():
    """With no real graphics card, that takes KWin 6."""
    if not shutil.which("kwin_wayland"):
        pytest.skip("needs kwin_wayland")
    with tempfile.TemporaryDirectory() as folder:
        version = subprocess.check_output(
            [shutil.copy(shutil.which("kwin_wayland"), folder), "--version"], text=True,
            stderr=subprocess.DEVNULL)
    return int(re.search(r"(\d+)\.", version)[1]) >= 6


class KWinSession(Session):
    """With no `monitors`, it drives a stand-in graphics card to which none is connected: only that
    back end adds virtual outputs. Else it is headless, with so many of 320x240. `program` is the
    one that the .desktop file names."""

    def __init__(self, monitors=0, program=PUNKTD, layouts="us"):
        if not kwin_casts() and not monitors:
            pytest.skip("needs KWin 6: KWin 5 sends frames only with a real graphics card")
        self._monitors, self._program, self._layouts = monitors, program, layouts
        super().__init__("plasma")

    @property
    def _join(self):
        return []

    def _prepare(self):
        desktop = self.desktop
        # The packaged file asks for a capability that containers lack.
        shutil.copy(shutil.which("kwin_wayland"), desktop.folder)
        entry = (ROOT / "systemd/org.punktd.punktd.desktop").read_text()
        for name, text in {
            ".local/share/applications/org.punktd.punktd.desktop":
                entry.replace("@BINDIR@/punktd", str(self._program)),
            ".config/menus/applications.menu": MENU,
            ".config/kwinrc": "[org.kde.kdecoration2]\nNoPlugin=true\n[Plugins]\n"
                              + "".join(f"{name}Enabled=false\n" for name in EFFECTS),
            ".config/kxkbrc": f"[Layout]\nUse=true\nLayoutList={self._layouts}\n",
        }.items():
            (desktop.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (desktop.folder / name).write_text(text)
        desktop.start_bus()
        desktop.start_pipewire()
        if not self._monitors:
            Service(desktop, "logind")
        desktop.env["WAYLAND_DISPLAY"] = "wayland-0"

    def start(self):
        desktop = self.desktop
        if "WAYLAND_DISPLAY" not in desktop.env:
            self._prepare()
        back_end = ["--virtual", "--width", 320, "--height", 240, "--output-count", self._monitors]
        self.process = desktop.spawn(
            [desktop.folder / "kwin_wayland", "--no-lockscreen", "--no-global-shortcuts",
             "--socket", "wayland-0", *(back_end if self._monitors else ["--drm"])],
            {"LD_PRELOAD": TOOLS / "standin/drm_device.so" if kwin_casts() else None,
             "KWIN_COMPOSE": None if kwin_casts() else "Q", "KWIN_DRM_DEVICES": "/dev/null",
             "DBUS_SYSTEM_BUS_ADDRESS": desktop.env["DBUS_SESSION_BUS_ADDRESS"],
             "LC_ALL": "C.UTF-8", "WAYLAND_DISPLAY": None})
        self.pid = self.process.pid
        wait_for_name(desktop, "org.kde.KWin")
        wait_until(lambda: self.call("/KWin", "org.kde.KWin.currentDesktop"), "KWin")

    def start_portal(self):
        """KDE's own, with remote control authorised beforehand."""
        back_end = next(Path("/usr").glob("lib*/*/libexec/xdg-desktop-portal-kde"), None)
        if not back_end or not kwin_casts():
            pytest.skip("needs xdg-desktop-portal-kde 6.3")
        store = "org.freedesktop.impl.portal.PermissionStore"
        for program, name in [(LIBEXEC / "xdg-permission-store", store),
                              (back_end, "org.freedesktop.impl.portal.desktop.kde"),
                              (PROGRAM, PORTAL)]:
            self.spawn([program], {"XDG_CURRENT_DESKTOP": "KDE", "QT_QPA_PLATFORM": "wayland",
                                   "XDG_DESKTOP_PORTAL_DIR": self._kde_alone()})
            wait_for_name(self.desktop, name)
        assert self.call("/" + store.replace(".", "/"), store + ".SetPermission",
                         "string:kde-authorized", "boolean:true", "string:remote-desktop",
                         "string:org.punktd.punktd", "array:string:yes", name=store)

    def _kde_alone(self):
        folder = self.desktop.folder / "portals"
        folder.mkdir(exist_ok=True)
        (folder / "kde.portal").write_text(DESCRIPTION.replace("standin", "kde"))
        return folder

    def call(self, path, method, *arguments, name="org.kde.KWin"):
        """Returns whether it has succeeded."""
        return self.run(["dbus-send", "--session", "--print-reply", f"--dest={name}", path,
                         method, *arguments]).returncode == 0
