"""A real sway draws with GLES into dmabufs that punktd has made with GBM.

The source runs alone: test_dmabuf.py has the routes, whose shaders take long to compile here.
"""

import subprocess

import numpy as np

from harness import TOOLS, wait_until

WIDTH, HEIGHT = 250, 120
# The guest's GPU has no driver, and Mesa's software one allocates only through a card's primary
# node. A program that runs behind this finds that node in the place of the render node.
WITH_GPU = ["unshare", "--mount", "sh", "-ec", """
    cd /sys/bus/pci/drivers/virtio-pci/*/drm && card=$(echo card*) render=$(echo render*)
    mkdir -p /dev/shm && mount -t tmpfs none /dev/shm && mount -t tmpfs none /dev/dri
    mknod -m 666 /dev/dri/$card c $(tr : ' ' <$card/dev) && ln -s $card /dev/dri/$render
    cd "$OLDPWD" && exec "$@"
    """, "sh"]
# sway 1.7 does not run as root.
SWAY = f"""mkdir -m 777 /run/sway && cd /run/sway
    printf '%s\\n' 'output * mode {WIDTH}x{HEIGHT}' 'xwayland disable' 'swaybg_command -' >config
    exec setpriv --reuid 65533 --regid 65533 --clear-groups sway --config /run/sway/config"""
SWAY_ENV = {"XDG_RUNTIME_DIR": "/run/sway", "WLR_BACKENDS": "headless", "WLR_RENDERER": "gles2",
            "WLR_RENDERER_ALLOW_SOFTWARE": 1, "GALLIUM_DRIVER": "softpipe"}
SOCKET = "/run/sway/wayland-1"


def show_gradients(desktop):
    """Returns the picture, in which each channel runs another way."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    rgb = np.dstack([x, 2 * y, 250 - x // 2 - y]).astype(np.uint8)
    path = desktop.new_path("background", ".png")
    subprocess.run(["ffmpeg", "-v", "error", "-f", "rawvideo", "-pixel_format", "rgb24",
                    "-video_size", f"{WIDTH}x{HEIGHT}", "-i", "-", path], input=rgb.tobytes(),
                   check=True)
    desktop.spawn(["swaybg", "--image", path], {"WAYLAND_DISPLAY": SOCKET})
    return rgb


def test_dmabufs_of_our_own_and_else_shared_memory(bare_desktop):
    def capture(wrapper):
        path = bare_desktop.new_path("frame", ".rgb")
        path.touch()
        return path, bare_desktop.spawn([*wrapper, TOOLS / "parts/wayland_frames", SOCKET, path])

    def wait_for(path, content):
        wait_until(lambda: path.read_bytes() == content,
                   lambda: f"another frame than {path.read_bytes()[:40]}")

    bare_desktop.spawn([*WITH_GPU, "sh", "-c", SWAY], SWAY_ENV)
    bare_desktop.run(["sh", "-c", f"until [ -S {SOCKET} ]; do sleep 0.5; done"])
    path, reader = capture(WITH_GPU)
    wait_until(path.read_bytes, "a first frame, so that the next goes into the other buffer")
    rgb = show_gradients(bare_desktop).tobytes()
    wait_for(path, b"dmabuf\n" + rgb)
    assert "dropped" not in reader.log.read_text()

    path, reader = capture([])
    wait_for(path, b"memory\n" + rgb)
    assert "a kind of dmabuf is dropped: GBM" in reader.log.read_text()
