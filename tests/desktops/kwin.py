"""A real KWin, as at a login: on the session bus, and with punktd's .desktop file installed."""

import functools
import re
import shutil
import subprocess
import tempfile

import pytest

from desktops.sessions import Session
from harness import PUNKTD, ROOT, TOOLS, wait_until
from standin.portal import Service, wait_for_name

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
            [shutil.copy(shutil.which("kwin_wayland"), folder), "--version"], text=True)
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

    def call(self, path, method, *arguments):
        """Returns whether it has succeeded."""
        return self.run(["dbus-send", "--session", "--print-reply", "--dest=org.kde.KWin", path,
                         method, *arguments]).returncode == 0
