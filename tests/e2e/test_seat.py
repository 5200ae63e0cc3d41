"""Several viewers at the one keyboard and pointer of a real Mutter."""

from harness.keys import KEY_A, KEY_CONTROL
from remote_desktop import types_keys
from test_input import LEFT


@types_keys
def test_what_two_viewers_hold_stays_down_until_both_let_go(start_scene):
    scene = start_scene()
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    stays, other = scene.viewer, scene.join()

    def hold(viewer, down):
        viewer.send("button", code=LEFT, down=down)
        viewer.send("key", code=KEY_CONTROL, down=down)
        viewer.sync()

    def leave():
        other.close()
        stays.wait_for_state(viewers=1)

    stays.wait_for_state(viewers=2)
    for let_go in [lambda: hold(other, False), leave]:
        hold(other, True)
        hold(stays, True)
        let_go()
        stays.tap(KEY_A)
        hold(stays, False)
        stays.tap(KEY_A)
        scene.terminal.take(r"\x1b\[<0;[\d;]+M\x01\x1b\[<[\d;]+ma")
