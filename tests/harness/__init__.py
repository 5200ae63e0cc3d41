"""What the end-to-end tests share: a private desktop, a scripted source, the daemon, video."""

import os
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("PUNKTD_BUILD", "build")
TOOLS = ROOT / os.environ.get("PUNKTD_TOOLS", BUILD) / "tests"
PUNKTD = BUILD / "punktd"
HAS_NVIDIA = os.path.exists("/dev/nvidiactl")

os.environ.setdefault("LSAN_OPTIONS",
                      f"suppressions={ROOT}/tests/harness/leaks.txt:print_suppressions=0")

# Seconds. Only a failing test waits this long.
TIMEOUT = float(os.environ.get("PUNKTD_TIMEOUT", 30))
# A card without /dev/dri has no dmabufs, and the layer puts opaque descriptors in their place.
LAYER = {"VK_LAYER_PATH": str(TOOLS / "standin" / "layer"),
         "VK_INSTANCE_LAYERS": "VK_LAYER_PUNKTD_opaque_dmabuf"}
# The same for EGL too, which route `direct` needs.
EGL_LAYER = {**LAYER, "LD_PRELOAD": str(TOOLS / "standin" / "egl" / "libopaque_dmabuf.so")}


def wait_until(condition, what, timeout=None):
    """Polls until condition() is true and returns its value. `what` may be a function."""
    deadline = time.monotonic() + (timeout or TIMEOUT)
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value
