"""Gamepads, keyboard, mouse, touch and pen in a real kernel. devices.py has the cases."""

import pytest

from harness import ROOT
from harness.parts import DRIVER

# The guest has no udev running. Its test applies the rules to the device all the same.
APPLY_RULE = f"""
mkdir -p /run/udev/rules.d
cp {ROOT}/packaging/60-punktd.rules /run/udev/rules.d
udevadm test /sys/class/misc/uinput
"""


@pytest.mark.parametrize("case", ["sdl", "rumble", "limit", "desktop_input", "moonlight"])
def test_devices(bare_desktop, case):
    result = bare_desktop.run(["python3", "-m", "guest.devices", case, DRIVER],
                              {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/e2e"})
    assert result.returncode == 0, result.stderr


def test_the_udev_rule_is_named_until_it_is_there(bare_desktop):
    def plug_in():
        """As a member of the group input. The tree may be in a folder that is root's alone."""
        return bare_desktop.run(["sh", "-c", "printf 'send\\t0\\tgamepad\\t0\\t1\\n' | setpriv "
                                 "--reuid=nobody --regid=input --clear-groups "
                                 f"/proc/self/fd/3 3<{DRIVER}"])

    assert "no permission for /dev/uinput: put the udev rule 60-punktd.rules" in plug_in().stderr
    applied = bare_desktop.run(["sh", "-ec", APPLY_RULE])
    assert "uaccess" in applied.stdout, applied.stderr
    result = plug_in()
    assert (result.stdout, result.stderr) == ("done\n", "")
