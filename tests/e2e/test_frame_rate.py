"""A desktop that draws at every refresh reaches a viewer at `fps`, and evenly."""

import sys

import numpy as np
import pytest

from harness.stalls import retried, spoilable
from harness.viewer import Frame
from private_desktop import JOIN, PrivateDesktop
from web_fixtures import sections

pytestmark = pytest.mark.alone

SECONDS, TOLERANCE = 2, 0.03
COUNT = """
import itertools, time
for number in itertools.count():
    print(number, end="\\r", flush=True)
    time.sleep(0.002)
"""
# The terminal draws as soon as the desktop lets it.
COUNTER = ["foot", "--fullscreen", "--log-level=error", "--override=tweak.delayed-render-lower=0",
           "--override=tweak.delayed-render-upper=0", sys.executable, "-c", COUNT]


def frames_for(viewer, seconds):
    viewer.sync()
    frames = [viewer.wait_for(Frame)]
    while frames[-1].received - frames[0].received < 1000 * seconds:
        frames.append(viewer.wait_for(Frame))
    return frames


def assert_paced(viewer, fps):
    # The window's animation, and the links that set up the monitor.
    while len(frames_for(viewer, 0.5)) < 8:
        pass
    frames_for(viewer, 1)

    @retried
    def measure():
        gaps = np.diff([frame.drawn for frame in frames_for(viewer, SECONDS) if frame.drawn]) / 1000
        with spoilable(SECONDS * TOLERANCE / 2, in_all=True):
            assert 1 / gaps.mean() == pytest.approx(fps, rel=TOLERANCE)
            assert np.mean(np.abs(gaps * fps - 1) < 0.3) >= 0.95, np.round(gaps * 1000)

    measure()


def config(fps):
    return {**sections(video={"fps": fps}),
            "capture": {"source": None, "node": None, "size": "256x144"}}


def test_a_virtual_monitor_at_each_rate_in_turn(bare_desktop, start_daemon, join):
    PrivateDesktop(bare_desktop, "--no-x11", *COUNTER)
    daemon = start_daemon(wrapper=JOIN, **config(60))
    viewer = join(daemon.link())
    assert_paced(viewer, 60)
    # The monitor stays, so its rate has to change with no change of size.
    for fps in (30, 120):
        assert daemon.reload(**config(fps)).returncode == 0
        assert_paced(viewer, fps)


@pytest.mark.parametrize("fps", [60, 30])
def test_a_monitor_that_has_60_hertz(bare_desktop, start_daemon, join, fps):
    PrivateDesktop(bare_desktop, "--no-x11", "--monitor", "256x144", *COUNTER)
    assert_paced(join(start_daemon(wrapper=JOIN, **config(fps)).link()), fps)
