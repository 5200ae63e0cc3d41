"""Puts uinput.c in a program's way."""

import os

from harness import TOOLS


def stand_in_for_uinput(folder):
    """Makes the folder, which will have a file for each device. Returns the environment."""
    folder.mkdir()
    return {"LD_PRELOAD": TOOLS / "standin/uinput.so", "UINPUT_DEVICES": folder,
            "ASAN_OPTIONS": "verify_asan_link_order=0:" + os.getenv("ASAN_OPTIONS", "")}
