"""Files over the viewer's protocol: where they may go, and what is left when they fail."""

import http.client
import os
import random
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PUNKTD, wait_until
from harness.processes import is_sanitized, memory
from harness.viewer import Closed, fetch
from web_fixtures import sections

FILE = b"\x06"


def next_report(viewer):
    while True:
        message = viewer.receive()
        assert not isinstance(message, Closed), message
        if isinstance(message, dict) and message["type"] == "transfer":
            return message


def upload(viewer, name, content):
    """Returns the last report."""
    viewer.send("upload", id=1, name=name, size=len(content))
    sent = 0
    while (report := next_report(viewer))["state"] == "running":
        viewer.socket.send_binary(FILE + content[sent:report["allowed"]])
        sent = report["allowed"]
    return report


def ask_for(viewer, name):
    viewer.send("download", id=2, name=name)
    return next_report(viewer)


@pytest.fixture
def folder(desktop):
    (desktop.folder / "Downloads").mkdir()
    return desktop.folder / "Downloads"


def test_there_is_no_way_out_of_the_folder(server, join, folder):
    viewer, secret = join(server.link()), folder.parent / "secret"
    secret.write_text("secret")
    (folder / "link").symlink_to(secret)
    (folder / "dangling").symlink_to(folder.parent / "planted")
    (folder / "dangling.part").symlink_to(folder.parent / "planted")
    (folder / "up").symlink_to(folder.parent)
    (folder / "folder").mkdir()
    os.mkfifo(folder / "fifo")
    for name in ("../secret", str(secret), "up/secret", "..", ".", "", "a\nb", "x" * 256):
        assert upload(viewer, name, b"new")["state"] == ask_for(viewer, name)["state"] == "failed"
    for name in ("link", "dangling", "folder", "fifo"):
        assert "not a plain file" in ask_for(viewer, name)["detail"]
        assert upload(viewer, name, b"new")["name"] == f"{name} (2)"
    longest = "é" * 125 + "a.txt"
    assert [upload(viewer, longest, b"new")["name"] for _ in range(2)] == [
        longest, "é" * 123 + " (2).txt"]
    assert secret.read_text() == "secret" and not (folder.parent / "planted").exists()
    viewer.send("list")
    listing = viewer.wait_for("files")
    assert listing["folder"] == str(folder)
    assert [each["size"] for each in listing["files"]] == 6 * [3]


@pytest.mark.skipif(PUNKTD.exists() and is_sanitized(PUNKTD), reason="it keeps what is freed")
def test_a_large_upload_is_never_in_memory_whole(server, join, folder):
    mebibytes = int(os.environ.get("PUNKTD_TEST_UPLOAD", 48))
    viewer, content = join(server.link()), random.Random(1).randbytes(1 << 20) * mebibytes
    viewer.sync()
    before, sent = memory(server.process.pid), 0
    viewer.send("upload", id=1, name="large", size=len(content))
    while (report := next_report(viewer))["state"] == "running":
        assert memory(server.process.pid) - before < 16 << 20
        viewer.socket.send_binary(FILE + content[sent:report["allowed"]])
        sent = report["allowed"]
    assert (folder / "large").read_bytes() == content


def test_a_download_works_once_and_ends_with_its_viewer(server, join, folder):
    link, threads = server.link("--for", "anna"), ThreadPoolExecutor(1)
    viewer, content = join(link), random.Random(1).randbytes(70_000)
    (folder / 'a"ü.html').write_bytes(content)
    url = "/" + ask_for(viewer, 'a"ü.html')["url"]
    response = threads.submit(fetch, link, url)
    while next_report(viewer)["state"] != "done":
        pass
    _, headers, body = response.result()
    assert body == content and headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%22%C3%BC.html"
    assert fetch(link, url).status == fetch(link, "/download/").status == 404

    os.truncate(folder / 'a"ü.html', 1 << 30)
    response = threads.submit(fetch, link, "/" + ask_for(viewer, 'a"ü.html')["url"])
    assert next_report(viewer)["size"] == 1 << 30
    server.command("revoke", "anna")
    assert isinstance(response.exception(), http.client.IncompleteRead)


@pytest.mark.parametrize("key", ["files", "input"])
def test_files_are_for_those_with_control_and_can_be_turned_off(server, join, folder, key):
    (folder / "private").write_text("private")
    guest, owner = join(server.link("--view-only")), join(server.link())
    owner.send("upload", id=1, name="cut off", size=1000)
    assert next_report(owner)["state"] == "running"
    assert server.reload(**sections(**{key: "no"})).returncode == 0
    assert "turned off" in owner.wait_for("transfer", state="failed")["detail"]
    for viewer, words in [(guest, "viewing only"), (owner, "turned off")]:
        viewer.send("list")
        assert words in viewer.wait_for("files")["detail"]
        assert words in upload(viewer, "new", b"new")["detail"]
        assert words in ask_for(viewer, "private")["detail"]
        viewer.socket.send_binary(FILE + b"unasked")
        assert viewer.wait_for(Closed).code == 1008
    wait_until(lambda: os.listdir(folder) == ["private"], "the part to go")


def test_a_write_that_fails_is_explained_and_leaves_nothing(server, join, folder):
    viewer = join(server.link())
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    assert f"cannot write in {folder}: File too" in upload(viewer, "a", bytes(50_000))["detail"]
    assert not os.listdir(folder) and upload(viewer, "a", b"small")["state"] == "done"


def test_the_folder_is_the_users_own_choice_but_never_the_home(desktop, server, join):
    viewer, home = join(server.link()), desktop.folder
    (home / ".config").mkdir(exist_ok=True)
    for setting, path in [(r'"$HOME/Télé \"chargements\""', 'Télé "chargements"'),
                          (f'"{home}/a/b"', "a/b"), ('"$HOME/"', "Downloads")]:
        (home / ".config/user-dirs.dirs").write_text(f"# mine\nXDG_DOWNLOAD_DIR={setting}\n")
        upload(viewer, "file", b"new")
        assert (home / path / "file").read_text() == "new"
