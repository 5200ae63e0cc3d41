"""Skips without a GPU, decodes without ffmpeg, and keeps recordings in $PUNKTD_KEEP."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import HAS_NVIDIA, video

from . import decoder

KEEP_LIMIT = 4 << 20


@pytest.fixture(scope="session")
def nvidia_gpu():
    if not HAS_NVIDIA:
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(autouse=True)
def gpu_host(nvidia_gpu, bare_desktop, monkeypatch, set_timeout, request):
    monkeypatch.setattr(video, "pictures", decoder.pictures)
    set_timeout(float(os.environ.get("PUNKTD_TIMEOUT", 10)))
    yield
    folder = os.environ.get("PUNKTD_KEEP")
    for recording in bare_desktop.folder.glob("*.h264"):
        if folder and 0 < recording.stat().st_size <= KEEP_LIMIT:
            name = re.sub(r"\W", "_", request.node.name)
            Path(folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(recording, Path(folder) / f"{name}.h264")
