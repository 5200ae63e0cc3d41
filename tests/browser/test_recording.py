"""The owner's buttons for recordings, replays and screenshots."""

from harness import containers, video, wait_until
from harness.viewer import Viewer

from .page import Page


def test_only_the_owner_records_and_is_told_the_path_or_the_cause(chromium, view_producer):
    def outcome(words):
        wait_until(lambda: words in page.text("#recording-outcome"),
                   lambda: f"{words} in {page.text('#recording-outcome')}")
        return page.text("#recording-outcome").partition(words)[2]

    def is_running():
        return chromium.evaluate("() => document.querySelector('#recording.running') !== null")

    page = view_producer(chromium, record={"path": None, "replay": "30s"})
    page.producer.start_run(rate=5)
    videos = page.host.desktop.folder / "Videos"
    videos.touch()
    page.use_tool("#recording")
    page.click_on("#record")
    assert "Not a directory" in outcome("Not done: ")
    videos.unlink()

    page.click_on("#record")
    wait_until(lambda: page.text("#record") == "Stop recording" and is_running()
               and not page.text("#recording-outcome"), "the recording to run")
    path = page.host.status()["recording"]
    assert page.text("#recording-state") == f"Recording to {path}"

    link = page.host.command("link", "--for", "Ada").stdout.strip()
    guest = Viewer(link)
    guest.wait_for("state")
    guest.send("record", name="stop")
    assert "owner" in guest.wait_for("refused")["detail"] and "recorder" not in guest.latest
    guest.close()

    page.click_on("#replay")
    assert containers.frame_times(outcome("Saved the replay as "))
    page.click_on("#screenshot")
    assert video.number(video.expected(video.read_png(outcome("Saved the screenshot as "))))
    page.click_on("#record")
    assert outcome("Saved the recording as ") == path and containers.frame_times(path)
    assert not is_running() and not page.host.status()["recording"]

    chromium.open_blank()
    page = Page(chromium, link)
    wait_until(lambda: page.box("#people"), "the guest's toolbar")
    assert not page.box("#recording")
