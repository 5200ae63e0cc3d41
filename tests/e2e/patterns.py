"""RGB pictures to send."""

import numpy as np

SIZE = (320, 192)


def plain(colour, size=SIZE):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def tiles(seed=0, size=SIZE, side=16):
    """Squares of random colours: easy to encode, and different under any shift, turn or flip."""
    width, height = size
    colours = np.random.default_rng(seed).integers(0, 256, (height // side + 1,
                                                            width // side + 1, 3), np.uint8)
    return colours.repeat(side, 0).repeat(side, 1)[:height, :width]


def noise(seed=0, size=SIZE):
    return tiles(seed, size, side=1)


def transformed(rgb, transform):
    """The buffer in which a compositor sends this upright picture. PipeWire's transform is what
    was applied to it: from 4 on a left-right flip, and then quarter turns counter-clockwise."""
    return np.rot90(np.fliplr(rgb) if transform >= 4 else rgb, transform % 4)
