"""Puts the VAAPI stand-in in a program's way. models.c names the GPUs that it can be."""

import os

from harness import TOOLS

DRIVERS = TOOLS / "standin/vaapi"


def with_gpus(standins, gpus, **options):
    """Standins whose `env` shows these GPUs, and no others, from renderD128 on."""
    made = standins(names=[], dri=gpus, **options)
    sanitizer = "verify_asan_link_order=0:" + os.environ.get("ASAN_OPTIONS", "")
    made.env.update(LIBVA_DRIVERS_PATH=DRIVERS, LIBVA_DRIVER_NAME=None, ASAN_OPTIONS=sanitizer,
                    LD_PRELOAD=DRIVERS / "nodes.so", CUDA_VISIBLE_DEVICES="")
    return made
