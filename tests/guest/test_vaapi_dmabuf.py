"""From the desktop's dmabuf, through Vulkan's dmabuf slots, into the VAAPI stand-in.

Route `egl` needs a GPU for this: llvmpipe drops a shader's writes to an imported dmabuf.
"""

import pytest

from harness import PUNKTD, video
from harness.producer import arrow
from standin.vaapi import DRIVERS

pytestmark = pytest.mark.skipif(not DRIVERS.exists(), reason="needs a build with FFmpeg")

SIZE = (250, 120)  # not whole macroblocks


@pytest.fixture
def record(desktop, standins, start_producer, start_daemon):
    """Checks a picture and a cursor move, and returns the stand-in."""
    def run(**settings):
        desktop.punktd = PUNKTD  # the guest's own build has no FFmpeg
        drivers = standins(names=[], dri="amd", **settings)
        # The render node is the guest's real one.
        drivers.env.update(LIBVA_DRIVERS_PATH=DRIVERS, LIBVA_DRIVER_NAME="radeonsi")
        producer = start_producer(SIZE, memory="udmabuf", buffers=4, cursor_meta=64, stride=1024)
        daemon = start_daemon(env=drivers.env, video={"route": "vulkan", "encoder": "vaapi"})
        picture = producer.dump(1)
        producer.send(picture, cursor=(101, 37), bitmap=arrow())
        daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (101, 37)))
        producer.move_cursor((240, 110))
        daemon.wait_for_rgb(video.with_cursor(picture, arrow(), (240, 110)))
        return drivers
    return run


def calls_for_the_last_encoder(drivers):
    calls = drivers.calls()
    return calls[max(i for i, call in enumerate(calls) if call.name == "vaInitialize"):]


def test_the_picture_stays_in_dmabufs_that_are_imported_once(record):
    calls = calls_for_the_last_encoder(record())
    assert sum("imported" in call.notes for call in calls) == 2
    assert {call.notes["dmabuf"] for call in calls if call.name == "vaEndPicture"} == {"1"}


def test_a_driver_that_refuses_dmabufs_gets_uploads(record):
    drivers = record(vaapi_imports=0)
    assert any("refused" in call.notes for call in drivers.calls("vaCreateSurfaces"))
    assert {call.notes["dmabuf"] for call in drivers.calls("vaEndPicture")} == {"0"}
