"""The soak with a recording, sound and viewers."""

import contextlib
import socket
import struct

import pytest

from harness import sound, video, wait_until
from harness.viewer import Frame, Sound, Viewer

from . import COUNTS, Soak

SIZES = [(320, 192), (256, 144), (400, 240)]


class WatchedSoak(Soak):
    player = None

    def __init__(self, *arguments, **sections):
        super().__init__(*arguments, **sections)
        self.link = self.daemon.link()

    def keep_playing(self):
        if not self.player or self.player.poll() is not None:
            self.player = sound.play(self.daemon.desktop, sound.tone(1000), target="speakers")

    def show(self):
        self.keep_playing()
        super().show()

    def join(self, **options):
        return contextlib.closing(Viewer(self.link, **options))

    def wait_to_see(self, number):
        self.keep_playing()
        with self.join(sound=True) as viewer:
            viewer.wait_for(Sound)

            def sees_it():
                viewer.sync()
                return viewer.frames and video.number(viewer.pictures()[-1]) == number

            wait_until(sees_it, f"a viewer to see number {number}")

    def visit(self, index):
        """Viewers take turns in how they leave: with a close frame, without, and with a reset."""
        with self.join(sound=index % 2 == 0, acks=index % 5 != 0) as viewer:
            viewer.wait_for("state")
            self.number += 1
            self.producer.send(self.number)
            # Joiners share five keyframes a second, so many leave while they wait for theirs.
            if index % 8 == 0:
                viewer.wait_for(Frame)
            if index % 3 == 0:
                viewer.socket.send_close()
            elif index % 3 == 1:
                viewer.socket.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                              struct.pack("ii", 1, 0))

    def usage(self):
        self.daemon.wait_for(lambda status: not status["viewers"])
        return super().usage()


@pytest.fixture
def desktop(bare_desktop):
    sound.keep_defaults(bare_desktop)
    bare_desktop.start_bus()
    bare_desktop.start_pipewire()
    sound.add_sink(bare_desktop, "speakers")
    return bare_desktop


def test_nothing_grows(desktop, start_producer, start_daemon):
    WatchedSoak(start_producer, SIZES, start_daemon, video={"route": "cpu", "encoder": "software"},
                record={"path": desktop.folder / "soak.mkv"},
                web={"listen": "127.0.0.1:0"}).run(COUNTS)
