"""What punktd 0.1.0 stored, and what its manual promised. `make test-upgrade` also runs this file
against 0.1.0 itself, which shows that it asks for nothing that was never so."""

import configparser
import contextlib
import hashlib
import json
import re
import shutil
import socket
import ssl
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

from harness import PUNKTD, TIMEOUT, containers, sound, video, wait_until
from harness.containers import Server
from harness.keys import KEY_A, KEY_CAPS_LOCK, KEY_CONTROL, KEY_SHIFT, KEY_V
from harness.viewer import fetch
from private_desktop import JOIN, PrivateDesktop
from remote_desktop import LISTENER, Application, Terminal, private_bus, types_keys
from standin.portal import Portal, Service, node_id

from .client import Client

pytest_plugins = ["standin.fixtures"]
pytestmark = pytest.mark.usefixtures("no_other_drivers")

OLD = Path(__file__).parent / "0.1.0"
STATE = ".local/state/punktd"
SHIPPED = (OLD / "host.conf").read_text().replace("listen = 127.0.0.1:8420", "listen = 127.0.0.1:0")
ON_CPU = {"route": "cpu", "encoder": "software"}
X509_V_FLAG_NO_CHECK_TIME = 0x200000


def restore(desktop, name, path):
    (desktop.folder / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(OLD / name, desktop.folder / path)
    (desktop.folder / path).chmod(0o600)


def settings(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {(section, key): value for section in parser for key, value in parser[section].items()}


def check(desktop, *options):
    result = desktop.run([PUNKTD, "check", *options])
    assert (result.returncode, result.stderr) == (0, "")
    return settings(result.stdout)


@pytest.fixture
def connect():
    with contextlib.ExitStack() as clients:
        yield lambda link, **hello: clients.enter_context(contextlib.closing(Client(link, **hello)))


def test_the_configs_are_found_and_read_as_they_were(bare_desktop):
    for name in ["host", "every"]:
        restore(bare_desktop, f"{name}.conf", f".config/punktd/{name}.conf")
    (bare_desktop.folder / "tls").mkdir()
    for name in ["chain.pem", "key.pem"]:  # every.conf names them
        (bare_desktop.folder / "tls" / name).touch()
    for name, options in [("host", []), ("host", ["--name", "other"]),
                          ("every", ["--name", "every"]),
                          ("every", ["--config", OLD / "every.checked"])]:
        then = settings((OLD / f"{name}.checked").read_text())
        assert check(bare_desktop, *options).items() >= then.items()
    assert check(bare_desktop, "--record", "take.mp4")["record", "path"] == "take.mp4"


def test_each_value_in_the_manual_means_the_same(bare_desktop):
    same = {
        "capture source": "auto mutter portal", "capture monitor": "auto virtual DP-1",
        "video encoder": "auto nvenc vaapi cuda software",
        "video route": "auto vulkan egl upload cpu", "video codec": "h264 hevc av1",
        "video bitrate": "100k 1000M", "video fps": "1 59.94 60000/1001 1000",
        "video size": "source 16x16 8192x4352",
        "audio source": "auto none alsa_output.pci-0000_00_1f.3.analog-stereo.monitor",
        "record path": "- a.mkv a.mp4 a.ts a.h264 ~/desktop-%F.mkv",
        "push url": "srt://host:9000?passphrase=TEN-OR-MORE&streamid=NAME udp://host:5000 "
                    "srt://:9000?mode=listener rtmp://live.example.org/app/STREAM-KEY",
        "web listen": "0.0.0.0:8420 [::]:8420"}
    cases = [(key, value, value) for key, values in same.items() for value in values.split()] + [
        ("video bitrate", "8000k", "8M"), ("video bitrate", "8 Mbps", "8M"),
        ("capture cursor", "on", "yes"),
        ("web listen", "none", ""), ("web listen", "8421", "127.0.0.1:8421"),
        ("web listen", ":8421", "127.0.0.1:8421"), ("web listen", "192.0.2.1", "192.0.2.1:8420"),
        ("web listen", "http://localhost:8421/", "127.0.0.1:8421")]
    for name, typed, meant in cases:
        section, key = name.split()
        (bare_desktop.folder / "a.conf").write_text(f"\ufeff[{section}]\r\n{key}\xa0= {typed}\r\n")
        assert check(bare_desktop, "--config", "a.conf")[section, key] == meant


def test_every_key_does_what_it_did(desktop, start_producer, start_daemon, connect):
    sound.add_sink(desktop, "speakers")
    sound.play(desktop, sound.tone(1000), target="speakers")
    (desktop.folder / "tls").mkdir()
    for name, text in zip(["chain", "key"], re.findall(r"(?s)-+BEGIN.*?END.*?\n",
                                                       (OLD / "default.pem").read_text())):
        (desktop.folder / f"tls/{name}.pem").write_text(text)
    server = Server(desktop, "srt").start()
    producer = start_producer()
    daemon = start_daemon(config=(OLD / "every.conf").read_text().replace(
        "srt://127.0.0.1:9000", server.address))
    producer.send(1)
    status = daemon.wait_for(lambda status: [each["state"] for each in status["outputs"]]
                             == ["writing"] * 2)
    assert (status["route"], status["encoder"], status["bitrate"]) == ("cpu", "software", 2.5e6)
    assert Path(status["share"]["socket"]).is_socket()
    assert daemon.link().startswith("https://localhost:")
    assert status["web"]["fingerprint"] in (OLD / "link.txt").read_text()
    connect(daemon.link()).wait_for("state", role="control", input=False, clipboard=False)

    recording = Path(status["recording"])
    assert re.fullmatch(r"take \d{4}\.mkv", str(recording.relative_to(desktop.folder)))
    for path in [recording, server.recording]:
        sound.wait_for_pitches(path, [1000])
        assert containers.probe(path)["video"].items() >= {
            "codec_name": "hevc", "pix_fmt": "yuv444p10le", "width": 160, "height": 96}.items()


def test_the_links_and_the_certificate_stay(bare_desktop, start_daemon, connect):
    for name in ["default.links", "default.pem"]:
        restore(bare_desktop, name, f"{STATE}/{name}")
    daemon = start_daemon(config=SHIPPED.replace("127.0.0.1:0", "0.0.0.0:0"))
    printed = (OLD / "link.txt").read_text()
    port = urlsplit(daemon.link()).port
    for role, token in zip(["control", "view"], re.findall(r"#(\w+)", printed), strict=True):
        assert daemon.link(*["--view-only"] * (role == "view")).endswith(f":{port}/#{token}")
        connect(f"https://localhost:{port}/#{token}").wait_for("state", role=role)

    # As a scraper was told to.
    context = ssl.create_default_context(cafile=OLD / "default.pem")
    context.verify_flags = X509_V_FLAG_NO_CHECK_TIME
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), TIMEOUT),
                             server_hostname="localhost") as connection:
        served = hashlib.sha256(connection.getpeercert(True)).digest().hex(":").upper()
    assert served in printed and served in daemon.command("link").stderr
    daemon.stop()
    for name in ["default.links", "default.pem"]:
        assert (bare_desktop.folder / STATE / name).read_bytes() == (OLD / name).read_bytes()


def test_the_permission_for_the_screen_holds(desktop, start_producer, start_daemon):
    restore(desktop, "default.token", f"{STATE}/default.token")
    restore(desktop, "screencast", ".local/share/flatpak/db/screencast")
    start_producer()
    portal = Portal(desktop, node=node_id(desktop))
    daemon = start_daemon(config=SHIPPED)
    daemon.wait_for(lambda status: status["source"] == "portal")
    assert not portal.events("dialog")
    assert daemon.command("forget").returncode == 0
    portal.wait_for("dialog")


def test_the_permission_for_input_holds(desktop, start_producer, start_daemon, connect):
    restore(desktop, "input.token", f"{STATE}/default.token")
    start_producer()
    portal = Service(desktop, "front_end", node=node_id(desktop),
                     granted=(OLD / "input.token").read_text().split()[0])
    daemon = start_daemon(config=SHIPPED)
    connect(daemon.link()).wait_for("state", input=True, clipboard=True)
    assert portal.events("Start") and not portal.events("dialog") + portal.events("violation")


def test_the_commands_and_their_exit_codes(desktop, start_producer, start_daemon, connect):
    def code(*words):
        return desktop.run([PUNKTD, *words]).returncode

    def keyframes():
        return daemon.recorded().count(b"\0\0\1\x67")  # each has a sequence parameter set

    unused = ["--name", desktop.folder.name]  # so that no daemon of the user's is found
    assert [code("--help"), code("--version"), code("forget", *unused), code("status", *unused),
            code("nonsense"), code("--config", "missing.conf"), code("bitrate", "much")] == [
        0, 0, 0, 1, 2, 2, 2]
    options = {"video": {**ON_CPU, "size": "64x64"}, "web": {"listen": "127.0.0.1:0"}}
    producer, daemon = start_producer(), start_daemon(arguments=["--name", "games"], **options)
    daemon.send_over_new_link(producer, 1)
    assert "streaming" in daemon.command("status").stdout
    assert daemon.command("bitrate", "8M").returncode == 0 and daemon.status()["bitrate"] == 8e6
    before = wait_until(keyframes, "a keyframe")
    assert daemon.command("keyframe").returncode == 0
    wait_until(lambda: keyframes() > before, "another keyframe")
    assert daemon.reload(video={"fps": "fast"}).returncode == 2
    assert "fps" in daemon.status()["reload_error"]
    assert daemon.reload(**options).returncode == 0 and daemon.status()["bitrate"] == 20e6

    owner, guest = connect(daemon.link()), connect(daemon.link("--view-only"))
    for client, flags in [(guest, ["--view-only"]), (owner, [])]:
        client.wait_for("state")
        link = daemon.link(*flags)
        assert daemon.link(*flags, "--rotate") != link
        client.wait_for("closed", code=4002)
        connect(link).wait_for("closed", code=4001)
    last = connect(daemon.link())
    last.wait_for("state")
    daemon.stop()
    last.wait_for("closed", code=1001)
    assert code("doctor", "--config", daemon.config) == 0


def assert_has_the_fields(now, then, name="status"):
    """Null may stand for anything. Lists are in the same order."""
    if isinstance(then, (dict, list)):
        assert type(now) is type(then), name
        for key in then if isinstance(then, dict) else range(len(then)):
            assert_has_the_fields(now[key], then[key], f"{name}.{key}")
    elif then is not None:
        assert type(now) is type(then) or {type(now), type(then)} == {int, float}, name


def series(metrics):
    """Each with its labels, and the kind of each metric."""
    metrics = re.sub(r'\b(version|viewer)="[^"]*"', r"\1", metrics)
    return set(re.findall(r"(?m)^(punktd_\S+|# TYPE .*)", metrics))


def test_the_status_the_metrics_and_the_routes(desktop, start_producer, start_daemon, connect):
    producer, server = start_producer(), Server(desktop, "udp").start()
    daemon = start_daemon(video=ON_CPU, web={"listen": "0.0.0.0:0"}, share={"cuda": "yes"},
                          push={"url": server.url})
    link = daemon.link()
    client = connect(link)
    producer.send(1)
    client.wait_for("video")
    status = daemon.wait_for(lambda status: status["frames"]["encoded"] and status["width"])
    then = json.loads((OLD / "status.json").read_text())
    assert_has_the_fields(status, then)
    assert_has_the_fields(json.loads(fetch(link, "/api/status", link.split("#")[1]).body), then)
    metrics = fetch(link, "/metrics", daemon.link("--view-only").split("#")[1]).body.decode()
    assert not series((OLD / "metrics.txt").read_text()) - series(metrics)
    assert [fetch(link, path).status for path in ["/", "/index.html", "/api/status", "/metrics"]
            ] == [200, 200, 401, 401]
    server.stop()


def test_a_viewer_sees_and_hears(desktop, start_producer, start_daemon, connect):
    sound.add_sink(desktop, "speakers")
    sound.play(desktop, sound.tone(1000), target="speakers")
    producer = start_producer()
    daemon = start_daemon(video={**ON_CPU, "codec": "hevc"}, audio={"source": "speakers"},
                          record={"path": None}, web={"listen": "127.0.0.1:0"})
    client = connect(daemon.link(), decodes=[{"codec": "h264", "depth": 8, "chroma": 420}],
                     sound=True, width=2560, height=1440, scale=2)
    assert wait_until(lambda: client.receive()["type"], "a message") == "state"
    before = time.monotonic() * 1000
    daemon.send_over_new_link(producer, 7)
    assert client.wait_for("format", name="h264", width=320, height=192, depth=8, chroma=420,
                           hdr=False, decodable=True)["codec"].startswith("avc1.")
    first = client.wait_for("video")
    assert first["keyframe"] and before < first["times"][-1] < time.monotonic() * 1000
    assert first["times"][1:] == sorted(first["times"][1:])
    heard = client.wait_for("sound")
    # Its first byte says: one frame of 10 ms.
    assert heard["opus"][0] & 0b10011011 == 0b10010000 and heard["time"] > before - 1000 * TIMEOUT

    client.send("sound", on=False)
    client.send("pause", paused=True)
    client.send("ping", time=1.5)
    assert before < client.wait_for("pong", time=1.5)["host"] < time.monotonic() * 1000
    client.send("pause", paused=False)
    client.send("keyframe")
    daemon.send_over_new_link(producer, 8)
    while video.numbers(video.decode(b"".join(client.frames)))[-1] != 8:
        client.wait_for("video")
    client.wait_for("stats")
    client.socket.send("not JSON")
    client.wait_for("closed", code=1008)


@types_keys
def test_a_viewer_types_pastes_and_resizes(bare_desktop, start_daemon, connect):
    with contextlib.ExitStack() as stack:
        private = PrivateDesktop(bare_desktop, "--no-x11", *LISTENER)
        stack.callback((bare_desktop.folder / "typed").unlink, missing_ok=True)
        stack.callback(bare_desktop.end, private.process)
        daemon = start_daemon(wrapper=JOIN, config=SHIPPED.replace("1920x1080", "480x270"))
        stack.callback(daemon.close)
        client = connect(daemon.link())
        client.wait_for("state", input=True, clipboard=True, resize=True)
        client.wait_for("format", width=480, height=270)
        terminal = Terminal(bare_desktop)

        def was_clicked():
            client.send("pointer", x=0.5, y=0.5)
            client.send("motion", dx=1, dy=1)
            client.press(272, kind="button")
            client.send("ping", time=0)
            client.wait_for("pong")
            return b"<0;" in terminal.unread()

        wait_until(was_clicked, "a click")
        client.send("wheel", dx=0, dy=120)
        client.send("lock", code=KEY_CAPS_LOCK, down=False)
        client.press(KEY_A)
        client.press(ord("B"), kind="keysym")
        client.socket.send_binary(b"\3pasted")
        client.press(KEY_CONTROL, KEY_SHIFT, KEY_V)
        client.send("release")
        terminal.take(r".*<65;[\d;]+MaBpasted")
        Application(stack.enter_context(private_bus(bare_desktop))).copy("naïve".encode())
        client.wait_for("clipboard", text="naïve")
        client.send("resize", width=640, height=360, scale=1)
        client.wait_for("format", width=640, height=360)


def test_the_example_reads_shared_frames(desktop, start_producer, standins, start_daemon):
    producer, drivers = start_producer(), standins(names=["cuda"])
    daemon = start_daemon(env=drivers.env, video=ON_CPU, share={"cuda": "yes"})
    daemon.wait_for(lambda status: status["share"]["socket"])
    example = desktop.spawn([sys.executable, "-B", OLD.parent / "run_example.py",
                             desktop.runtime / "punktd/default.cuda"], drivers.env)
    for level, luma in [(255, 235), (0, 16)]:
        producer.send(np.full((192, 320, 3), level, np.uint8))
        wait_until(lambda: f"320x192 {luma}\n" in example.log.read_text(), example.log.read_text)
    daemon.stop()
    assert example.wait(TIMEOUT) == 0 and example.log.read_text().endswith("punktd has stopped\n")
