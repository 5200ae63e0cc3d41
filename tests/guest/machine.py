"""Boots the guest that `make guest` has prepared."""

import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, TIMEOUT, TOOLS

from .remote import Remote

FILES = TOOLS / "guest"
BUILD = FILES / "build"

# Emulation is slow, above all while Mesa compiles a shader.
GUEST_TIMEOUT = 16 * TIMEOUT

# With -icount, a busy guest's clock advances by a nanosecond an instruction. So punktd's limits on
# fences and hangs see a machine of a usual speed, however slow or loaded the host is.
QEMU = """qemu-system-x86_64 -accel tcg -icount shift=0 -cpu Nehalem -m 2G -nodefaults -no-reboot
    -nic none -display none -device virtio-gpu-pci -device virtio-serial-pci
    -device virtserialport,chardev=remote""".split()


def is_prepared():
    return (FILES / "initramfs").exists() and BUILD.exists()


def _export(tag, path, options=""):
    return ["-virtfs",
            f"local,mount_tag={tag},path={path},security_model=none,multidevs=remap{options}"]


def _start_script(share):
    variables = {
        "PATH": "/usr/bin:/bin",
        "TMPDIR": share,
        "PYTHONPATH": ROOT / "tests",
        "PUNKTD_BUILD": BUILD,
        "PUNKTD_TIMEOUT": GUEST_TIMEOUT,
        "VK_DRIVER_FILES": next(FILES.glob("usr/share/vulkan/icd.d/lvp_icd*")),
        "MESA_SHADER_CACHE_DIR": "/run/shaders",
        "GALLIVM_PERF": "nopt",  # Emulated, LLVM takes minutes to optimise a shader.
    }
    return shlex.join(["exec", "env", *(f"{key}={value}" for key, value in variables.items()),
                       "python3", "-S", "-c", "import guest.remote; guest.remote.main()"])


class Machine:
    """A running guest. new_desktop() makes a harness.services.Desktop in it."""

    def __init__(self):
        self._share = Path(tempfile.mkdtemp(prefix="punktd-guest-"))
        self._console = self._share / "console"
        (self._share / "start").write_text(_start_script(self._share))
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._qemu = subprocess.Popen(
                [*QEMU, "-kernel", FILES / "vmlinuz", "-initrd", FILES / "initramfs",
                 "-append", f"console=ttyS0 quiet panic=-1 mitigations=off share={self._share}",
                 "-serial", f"file:{self._console}",
                 "-chardev", f"socket,id=remote,fd={theirs.fileno()}",
                 *_export("host", "/", ",readonly=on"),
                 *_export("backports", FILES / "usr", ",readonly=on"),
                 *_export("share", self._share)],
                stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
            ours.settimeout(10 * GUEST_TIMEOUT)
            self._channel = ours.makefile("rwb")

    def new_desktop(self):
        try:
            return Remote(self._channel, 0)()
        except (EOFError, OSError) as error:
            raise AssertionError(f"the guest is silent:\n{self._console.read_text()}") from error

    def close(self):
        self._qemu.kill()
        self._qemu.wait()
        shutil.rmtree(self._share)
