"""What a viewer sees, and its mouse."""

import numpy as np

from harness import video, wait_until

LEFT, RIGHT, MIDDLE = 272, 273, 274


class Screen:
    def __init__(self, viewer):
        self.viewer = viewer
        self._decoded, self._picture = 0, None

    def picture(self):
        """The newest, or None."""
        self.viewer.sync()
        frames = self.viewer.frames
        if len(frames) > self._decoded:
            start = max(index for index, frame in enumerate(frames) if frame.keyframe)
            for self._picture in video.pictures(b"".join(frame.data for frame in frames[start:])):
                pass
            self._decoded = len(frames)
        return self._picture

    def wait_for(self, condition, describe=repr):
        """Returns the first picture for which condition(picture) holds."""
        return wait_until(
            lambda: (picture := self.picture()) and condition(picture) and picture,
            lambda: f"another picture than {self._picture and describe(self._picture)}")

    def point(self, x, y):
        """In the picture's pixels."""
        size = self.viewer.latest["format"]
        self.viewer.send("pointer", x=x / size["width"], y=y / size["height"])

    def click(self, x, y, button=LEFT):
        self.point(x, y)
        for down in [True, False]:
            self.viewer.send("button", code=button, down=down)


def colour(*rgb):
    """As Picture.at gives it."""
    return video.expected(np.full((2, 2, 3), rgb, np.uint8)).at(0, 0)


def distance(found, wanted):
    return int(np.abs(np.subtract(found, wanted)).max())
