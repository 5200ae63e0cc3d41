"""A viewer's input, clipboard and window size, in a real headless Mutter."""

import os
import signal
import time

import pytest

from harness import containers, video, wait_until
from harness.keys import KEY_A, KEY_B, KEY_CAPS_LOCK, KEY_CONTROL, KEY_V
from harness.processes import freeze
from harness.viewer import Clipboard, Closed, Viewer
from remote_desktop import (REPEAT_DELAY, Application, arrange, keep_devices, scales, types_keys,
                            with_scales)
from remote_scene import LEFT, MIDDLE, RIGHT

NUM_LOCK, KEYPAD_1 = 69, 79
LIMIT = 4 << 20


@types_keys
def test_keys_buttons_and_the_wheel(start_scene):
    # With a monitor of its own, the terminal is there before the keyboard is.
    scene = start_scene(arguments=["--monitor", "480x270"])
    viewer, terminal = scene.viewer, scene.terminal
    scene.wait_for_the_window_to_rest()
    for keysym in "Hi!":
        for down in [True, False]:
            viewer.send("keysym", code=ord(keysym), down=down)
    terminal.take("Hi!")

    for button, number in [(LEFT, 0), (MIDDLE, 1), (RIGHT, 2)]:
        scene.click(0.25, 0.2, button)
        assert terminal.take_click() == (number, (120, 54))
    for _ in range(10):
        viewer.send("motion", dx=3, dy=-2)
    scene.press(LEFT)
    assert terminal.take_click() == (0, (150, 34))

    for dy, times, number in [(120, 1, 65), (-120, 1, 64), (70, 20, 65)]:
        for _ in range(times):
            viewer.send("wheel", dx=0, dy=dy)
        viewer.tap(KEY_A)
        terminal.take(rf"(\x1b\[<{number};[\d;]+[Mm])+a")


@types_keys
def test_a_key_repeats_only_while_it_is_held(start_scene):
    def assert_no_more(typed):
        """Clicks mark the time, as another key would end a repeat."""
        scene.press(LEFT)
        scene.terminal.take(rf"{typed}\x1b[^m]*m")
        time.sleep(1.5 * REPEAT_DELAY)
        scene.press(LEFT)
        scene.terminal.take_click()

    scene = start_scene(arguments=["--monitor", "480x270"])
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    scene.viewer.tap(KEY_A)
    assert_no_more("a")
    scene.viewer.send("key", code=KEY_A, down=True)
    # The key of a viewer that falls silent would be released.
    wait_until(lambda: scene.viewer.sync() and b"aaa" in scene.terminal.unread(), "a repeat")
    scene.viewer.send("key", code=KEY_A, down=False)
    assert_no_more("a+")


@types_keys
def test_the_locks_follow_the_viewer(start_scene):
    scene = start_scene()
    viewer = scene.viewer
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    for caps, typed in [(True, "A1"), (True, "A1"), (False, "a1")]:
        viewer.send("lock", code=KEY_CAPS_LOCK, down=caps)
        viewer.send("lock", code=NUM_LOCK, down=True)
        viewer.tap(KEY_A)
        viewer.tap(KEYPAD_1)
        scene.terminal.take(typed)

    def types_small_again():
        viewer.send("lock", code=KEY_CAPS_LOCK, down=False)
        viewer.tap(KEY_A)
        return scene.terminal.take("[aA]")[0] == b"a"

    viewer.tap(KEY_CAPS_LOCK)
    viewer.tap(KEY_A)
    scene.terminal.take("A")
    wait_until(types_small_again, "punktd to hear that the key has switched the lock")


@types_keys
def test_what_a_viewer_holds_is_released(start_scene):
    def release_and_talk_on(viewer):
        viewer.send("release")
        wait_until(lambda: viewer.sync() and scene.terminal.unread(), "the release")

    scene = start_scene()
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    for let_go in [release_and_talk_on, Viewer.close,
                   lambda viewer: None,  # silence
                   lambda viewer: scene.daemon.link("--rotate")]:
        holder = scene.join()
        holder.send("button", code=LEFT, down=True)
        holder.send("key", code=KEY_CONTROL, down=True)
        holder.tap(KEY_A)
        scene.terminal.take(r"\x1b\[<0;[\d;]+M\x01")
        let_go(holder)
        scene.terminal.take(r"\x1b\[<[\d;]+m")
        scene.join().tap(KEY_A)
        scene.terminal.take("a")


@types_keys
def test_the_view_only_link_reaches_nothing(start_scene):
    scene = start_scene()
    scene.wait_for_the_window_to_rest()
    application, watcher = Application(scene.bus), scene.join("--view-only")
    watcher.wait_for_state(input=False, clipboard=False, resize=False)
    application.copy(b"secret")
    assert scene.viewer.wait_for(Clipboard).text == "secret"

    watcher.tap(KEY_B)
    watcher.send("pointer", x=0, y=0)
    watcher.send("resize", width=320, height=200)
    watcher.paste("planted")
    watcher.send("ping", time=1)
    while (message := watcher.receive()) != watcher.latest.get("pong"):
        assert not isinstance(message, (Clipboard, Closed))
    scene.press(LEFT)
    assert scene.terminal.take_click() == (0, (120, 54))
    assert scene.daemon.status()["width"] == 480
    assert not application.start_paste()


@types_keys
def test_a_desktop_that_hangs_loses_no_key_and_stalls_nothing(start_scene):
    scene = start_scene()
    scene.wait_for_the_window_to_rest()
    mutter = scene.private.find("mutter")
    freeze(mutter)
    try:
        for _ in range(100):
            scene.viewer.tap(KEY_A)
            scene.viewer.tap(KEY_B)
        for step in range(1000):
            scene.viewer.send("pointer", x=step / 1000, y=0.5)
        scene.click(0.75, 0.2)
        scene.viewer.sync()
        assert scene.daemon.status()["state"] == "streaming"
    finally:
        os.kill(mutter, signal.SIGCONT)
    scene.terminal.take("ab" * 100)
    assert scene.terminal.take_click() == (0, (360, 54))


@types_keys
def test_a_reload_takes_input_away_and_lets_go(start_scene):
    scene = start_scene(arguments=["--monitor", "480x270"])
    keep_devices(scene.bus)
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    scene.viewer.send("key", code=KEY_CONTROL, down=True)
    scene.viewer.tap(KEY_A)
    scene.terminal.take(r"\x01")
    config = scene.daemon.config.read_text()
    for setting, allowed in [("input = no\n", False), ("", True)]:
        scene.daemon.config.write_text(config.replace("[web]\n", f"[web]\n{setting}"))
        assert scene.daemon.command("reload").returncode == 0
        scene.viewer.wait_for("state", input=allowed, clipboard=True, state="streaming")
        if not allowed:
            scene.viewer.tap(KEY_V)
            scene.viewer.sync()
    assert b"v" not in scene.wait_for_pointer(0.25, 0.2, (120, 54))


def test_the_pointer_on_a_turned_and_scaled_monitor_between_black_bars(start_scene):
    scene = start_scene(arguments=["--monitor", "1600x960"], video={"size": "400x200"})
    keep_devices(scene.bus)
    scene.wait_for_pointer(0, 0.5, (0, 480))
    arrange(scene.bus, scale=2, transform=1)  # which ends the daemon's session
    # 960x1600 is shown as 120x200, from 140 on.
    scene.wait_for_pointer(170 / 400, 0.75, (240, 1200))
    scene.wait_for_pointer(0.1, 0.5, (0, 800))


def test_resizes_one_by_one_and_in_a_burst(start_scene):
    scene = start_scene()
    assert scene.viewer.wait_for_state()["resize"]
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    for step in range(6):
        scene.resize(320 + 32 * step, 400 - 16 * step)
    for step in range(60):
        scene.viewer.send("resize", width=200 + 4 * step, height=200)
        scene.viewer.sync()
    scene.resize(640, 360)
    scene.wait_for_pointer(0.9, 0.75, (576, 270))
    assert scene.viewer.pictures()[-1].size == (640, 360)


@pytest.mark.parametrize("fractions, beside", [(False, ["--monitor", "320x200"]), (True, [])],
                         ids=["whole scales", "fractional scales"])
def test_a_dense_screen_gets_a_scaled_monitor(bare_desktop, start_scene, fractions, beside):
    scene = start_scene(arguments=beside, capture={"monitor": "virtual"},
                        env=with_scales(bare_desktop, fractions))
    others = [1] if beside else []
    if not beside:
        scene.wait_for_pointer(0.5, 0.5, (240, 135))
    scene.resize(1600, 960, 2)
    wait_until(lambda: scales(scene.bus) == [*others, 2], "a scale of 2")
    if not beside:
        scene.wait_for_pointer(0.25, 0.75, (400, 720))
    scene.viewer.send("resize", width=1600, height=960, scale=1.25)
    wait_until(lambda: scales(scene.bus) == [*others, 1.25 if fractions else 1], "another scale")


def test_the_monitor_follows_the_viewer_and_a_recording_keeps_its_size(bare_desktop, start_scene):
    path = bare_desktop.folder / "take.mkv"
    scene = start_scene(record=path)
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    scene.resize(1600, 960, 2)
    wait_until(lambda: scales(scene.bus) == [2], "the viewer's scale")
    scene.wait_for_pointer(0.25, 0.75, (400, 720))
    scene.viewer.close()
    wait_until(lambda: scales(scene.bus) == [1], "the configured scale")
    scene.join("--view-only").wait_for("format", width=480, height=270)
    scene.daemon.stop()
    assert list(path.parent.glob("take*")) == [path]
    assert {picture.size for picture in containers.decode(path)} == {(480, 270)}


def test_a_recording_begins_at_the_configured_size(bare_desktop, start_scene):
    scene = start_scene()
    daemon, config = scene.daemon, scene.daemon.config.read_text()
    scene.wait_for_pointer(0.5, 0.5, (240, 135))
    scene.resize(320, 200)
    daemon.config.write_text(config.replace("[record]", f"[record]\npath = {daemon.recording}"))
    assert daemon.command("reload").returncode == 0
    daemon.wait_for_picture(lambda picture: True)
    assert next(video.pictures(daemon.recorded(), strict=False)).size == (480, 270)
    assert (daemon.status()["width"], daemon.status()["height"]) == (320, 200)


def test_viewers_hear_of_each_others_pastes_but_not_the_text(start_scene):
    def news(viewer):
        """Of the clipboard, up to a turn of the server's loop that begins after this call."""
        heard = []
        for number in [1, 2]:
            viewer.send("ping", time=number)
            while (message := viewer.receive()) is not viewer.latest.get("pong"):
                assert not isinstance(message, Closed)
                if isinstance(message, Clipboard) or message == {"type": "stale"}:
                    heard.append(message)
        return heard

    scene = start_scene()
    viewers, watcher = [scene.viewer, scene.join()], scene.join("--view-only")
    for viewer in [*viewers, watcher]:
        viewer.wait_for_state(state="streaming")
    for author, other in [viewers, viewers[::-1]]:
        author.paste("private")
        assert [news(author), news(other), news(watcher)] == [[], [{"type": "stale"}], []]


def test_the_clipboards_limit_and_applications_that_hang(start_scene):
    scene = start_scene()
    viewer, daemon, application = scene.viewer, scene.daemon, Application(scene.bus)
    largest = "é" * (LIMIT // 2)
    for data, cause in [(b"x" * (LIMIT + 1), "larger than 4 MiB"), (b"caf\xe9", "not text")]:
        application.copy(data)
        daemon.wait_for_log(cause)
        assert viewer.wait_for(Clipboard).text == ""
    assert "bulk" not in viewer.latest
    application.copy(largest.encode())
    assert viewer.wait_for(Clipboard).text == largest and "bulk" in viewer.latest

    application.offer("UTF8_STRING")
    with application.next_reader() as pipe:
        pipe.write(b"never finished")
        viewer.sync()
        daemon.wait_for_log("not passed on: the application did nothing")
    assert viewer.wait_for(Clipboard).text == ""
    application.copy(b"next")
    assert viewer.wait_for(Clipboard).text == "next"

    viewer.paste(largest)
    with wait_until(application.start_paste, "the viewer's text") as pipe:
        os.set_blocking(pipe.fileno(), True)
        assert pipe.readall() == largest.encode()
    with wait_until(application.start_paste, "the end of the last paste"):
        viewer.sync()
        daemon.wait_for_log("did not take all .*did nothing")
