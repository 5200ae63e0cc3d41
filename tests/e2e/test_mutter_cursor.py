"""The cursor of a real Mutter that has two monitors."""

import numpy as np

from private_desktop import JOIN, TEST_CARD, PrivateDesktop
from test_mutter import centre_of_marks, remote_pointer, wait_for_test_card


def test_the_cursor_goes_when_the_pointer_leaves_the_monitor(bare_desktop, start_cpu_daemon):
    def wait_for_any_cursor(place):
        daemon.wait_for_picture(
            lambda picture: np.allclose(centre_of_marks(picture) or (0, 0), place, atol=12))

    PrivateDesktop(bare_desktop, "--monitor", "480x270", "--monitor", "320x200", *TEST_CARD)
    daemon = start_cpu_daemon(wrapper=JOIN, capture={"source": None, "node": None})
    wait_for_test_card(daemon, (480, 270))
    with remote_pointer(bare_desktop) as move:
        move(200, 100)
        wait_for_any_cursor((200, 100))
        move(600, 100)
        daemon.wait_for_picture(lambda picture: centre_of_marks(picture) is None)
        move(351 - 480, 183)  # from the corner of the monitor that it is on
        wait_for_any_cursor((351, 183))
