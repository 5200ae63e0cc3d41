"""What a viewer may choose for its own picture."""

import numpy as np

from harness import video
from harness.producer import arrow
from harness.viewer import Closed, Frame
from patterns import plain

H264 = {"codec": "h264", "depth": 8, "chroma": 420}


def test_settings_count_only_where_they_can_and_may(producer, start_server, join):
    server = start_server(video={"bitrate": "2M"})
    settings = {"width": 200, "height": 160, "fps": 5, "bitrate": 9e9, "chroma": 444,
                "cursor": True, "monitor": "none such"}
    owner = join(server.link(), decodes=[H264], settings=settings)
    guest = join(server.link("--view-only"), settings=settings)
    producer.send(plain(0), cursor=(50, 50), bitmap=arrow())
    owner.wait_for("format", width=200, height=160, chroma=420)
    guest.wait_for("format", width=320, height=192, chroma=420)
    assert owner.wait_for("stats")["bitrate"] <= 2000000
    assert [each["fps"] for each in server.status()["streams"]] == [5, 60]

    # This source takes no input, so the viewer's mouse cannot stand for its pointer.
    owner.send("settings", cursor=True)
    owner.wait_for("format", width=320, height=192)
    owner.wait_for(Frame)
    assert np.ptp(video.decode(owner.frames[-1].data)[0].y) > 64

    for wrong in [{"chroma": 422}, {"fps": "fast"}, {"monitor": 1}, {"cursor": 1}]:
        viewer = join(server.link())
        viewer.send("settings", **wrong)
        assert viewer.wait_for(Closed).code == 1008
