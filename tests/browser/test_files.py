"""Files to and from the downloads folder, in the page."""

import os
import random
import shutil

from harness import wait_until

ROWS = """() => [...document.querySelectorAll("#transfers li")].map(row =>
    [row.dataset.state, row.querySelector(".name").textContent, row.lastChild.textContent])"""
LISTED = "() => [...document.querySelectorAll('#host-files .name')].map(each => each.textContent)"
PAUSE_AT_PROGRESS = """() => {
    document.querySelector("#host-files button").click();
    const bar = document.querySelector("#transfers progress");
    new MutationObserver(() => { if (bar.value) debugger; }).observe(bar, {attributes: true});
}"""
NAME = "ü <b>\"; 100%.tar.gz"


def drop(browser, *paths):
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.call("Input.dispatchDragEvent", type=step, x=20, y=100, data=data)


def wait_for_rows(browser, *states):
    return wait_until(lambda: [row[0] for row in browser.evaluate(ROWS)] == list(states)
                      and browser.evaluate(ROWS), lambda: f"other than {browser.evaluate(ROWS)}")


def sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def test_files_go_both_ways(chromium, desktop, view_producer, tmp_path):
    page, folder = view_producer(chromium), desktop.folder / "Downloads"
    chromium.resize(900, 800)
    content = random.Random(1).randbytes(60_000)
    (tmp_path / NAME).write_bytes(content)
    (tmp_path / "empty").touch()
    (tmp_path / "saved").mkdir()
    folder.mkdir()
    (folder / NAME).write_text("the first")
    too_large = sparse_file(tmp_path / "huge", shutil.disk_usage(folder).total)

    drop(chromium, tmp_path / "saved", tmp_path / NAME, too_large, tmp_path / "empty")
    rows = wait_for_rows(chromium, "failed", "done", "failed", "done")
    second = NAME.replace(".tar", " (2).tar")
    assert "folder" in rows[0][2] and rows[1][1] == second and "too full" in rows[2][2]
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == {
        NAME: b"the first", second: content, "empty": b""}
    wait_until(lambda: set(chromium.evaluate(LISTED)) == {NAME, second, "empty"}, "the list")

    chromium.call("Page.setDownloadBehavior", behavior="allow",
                  downloadPath=str(tmp_path / "saved"))
    page.click_on(f"#host-files li:nth-child({chromium.evaluate(LISTED).index(second) + 1}) button")
    wait_for_rows(chromium, "done")
    saved, = wait_until(lambda: list((tmp_path / "saved").glob("ü*(2).tar.gz")), "the download")
    assert saved.read_bytes() == content

    # A busy page is not taken for a full link.
    sparse_file(folder / "long", 1 << 20)
    page.click_on("#files-refresh")
    wait_until(lambda: chromium.evaluate(LISTED)[0] == "long", "the new file")
    chromium.call("Debugger.enable")
    chromium.evaluate(PAUSE_AT_PROGRESS)
    wait_until((tmp_path / "saved" / "long").exists, "the download")
    chromium.call("Debugger.disable")
    (folder / "long").unlink()
    wait_for_rows(chromium, "done")

    # Too large to be over before it is stopped.
    large = sparse_file(tmp_path / "large", min(shutil.disk_usage(folder).free // 2, 1 << 32))
    for stop, state in [(lambda: page.click_on("#transfers button"), "cancelled"),
                        (page.host.stop, "failed")]:
        drop(chromium, large)
        chromium.wait_for("() => document.querySelector('#transfers [data-state=running] progress')"
                          "?.value > 0")
        assert (folder / "large.part").exists() and not (folder / "large").exists()
        stop()
        wait_for_rows(chromium, state)
        wait_until(lambda: len(os.listdir(folder)) == 3, "the part to go")


def test_a_guest_is_offered_no_files(chromium, desktop, view_producer, tmp_path):
    page = view_producer(chromium)
    chromium.open(page.host.link("--view-only"))
    chromium.wait_for("() => document.getElementById('files').hidden")
    (tmp_path / "file").touch()
    drop(chromium, tmp_path / "file")
    wait_until(lambda: "takes no files" in page.text("#toast"), "a word about it")
    assert not (desktop.folder / "Downloads").exists()
