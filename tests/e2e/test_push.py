"""`[push] url`, with FFmpeg as the server, and how outputs keep out of each other's way."""

import contextlib
import json
import signal
import socket
import subprocess
import time

import pytest

from harness import TIMEOUT, containers, sound, video, wait_until
from harness.containers import Server
from harness.processes import freeze
from harness.stalls import retried, spoilable
from harness.tls_proxy import TlsProxy, make_certificate

SECRET = Server.SECRET


@pytest.fixture
def push(start_cpu_daemon):
    def start(url, record=None, env=(), **options):
        return start_cpu_daemon(push={"url": url}, record={"path": record},
                                env={"PUNKTD_DEBUG": 1, **dict(env)}, **options)
    return start


def wait_for_output(daemon, kind, **fields):
    """Waits until each of the fields passes its test or has its value, and returns the output."""
    def find(status):
        return next((output for output in status["outputs"] if output["kind"] == kind and all(
            want(output[name]) if callable(want) else output[name] == want
            for name, want in fields.items())), None)
    return find(daemon.wait_for(find))


def assert_discreet(daemon):
    assert SECRET not in daemon.log + json.dumps(daemon.status()) + daemon.command("status").stdout


@pytest.mark.parametrize("scheme", ["srt", "rtmp", "udp"])
def test_a_server_gets_picture_and_sound_also_after_a_restart(desktop, producer, push, scheme):
    sound.add_sink(desktop, "speakers")
    sound.play(desktop, sound.tone(1000), target="speakers")
    server = Server(desktop, scheme).start()
    daemon = push(server.url, audio={"source": "speakers"}, video={"fps": 20})
    for number in [1, 2]:
        daemon.send_over_new_link(producer, number)
        containers.wait_for_number(server.recording, number)
        sound.wait_for_pitches(server.recording, [1000])
        assert containers.probe(server.recording)["audio"]["codec_name"] == (
            "opus" if scheme == "udp" else "aac")
        if number == 1:
            # SRT would take five seconds to miss a server that is killed.
            server.stop(signal.SIGTERM if scheme == "srt" else signal.SIGKILL)
            server.start()
    server.stop()
    assert daemon.status()["outputs"][0]["name"].startswith(server.address)
    assert_discreet(daemon)


def test_a_still_screen_is_pushed_steadily_through_reloads_and_sizes(desktop, producer, push):
    server = Server(desktop, "rtmp").start()
    daemon = push(server.url, video={"fps": 20})
    producer.send(1)
    wait_until(lambda: len(containers.frame_times(server.recording, keyframes_only=True)) > 1,
               "a second keyframe")
    times = containers.frame_times(server.recording)
    gaps = sorted(later - earlier for earlier, later in zip(times, times[1:]))
    assert gaps[len(gaps) // 2] == pytest.approx(1 / 20, rel=0.3)
    assert containers.packets(server.recording, "audio"), "silence stands in for missing sound"

    daemon.config.write_text(daemon.config.read_text().replace("[video]", "[video]\nsize = 160x96"))
    assert daemon.command("reload").returncode == 0
    daemon.wait_for(lambda status: producer.send(1) and status["width"] == 160)
    producer.send(2)
    containers.wait_for_number(server.recording, 2)
    assert daemon.log.count("pushing to") == 1


@pytest.mark.alone
def test_a_push_has_a_keyframe_every_two_seconds_to_the_frame(patient_clock, desktop,
                                                              start_producer, push):
    producer, server = start_producer(), Server(desktop, "rtmp").start()
    with contextlib.closing(push(server.url, video={"fps": 25, "bitrate": "1M"})) as daemon:
        producer.start_run(rate=10, jitter=0.03)
        for frames in range(26, 261, 26):  # in steps, as the clock is as slow as the machine
            wait_for_output(daemon, "push", written=lambda count: count > frames)
    producer.stop()
    server.process.wait(TIMEOUT)
    keyframes = [number for number, packet in enumerate(containers.packets(server.recording))
                 if "K" in packet["flags"]][-4:]
    assert [later - earlier for earlier, later in zip(keyframes, keyframes[1:])] == [50] * 3


def test_srt_can_wait_for_a_caller(desktop, producer, push):
    address = Server(desktop, "srt").address
    daemon = push(f"{address}?mode=listener", video={"codec": "hevc"})
    daemon.wait_for_log("waiting for a caller")
    producer.send(1)
    result = desktop.run(["ffprobe", "-analyzeduration", "300000", "-show_streams", address])
    assert "codec_name=hevc" in result.stdout and "width=320" in result.stdout, result.stderr


def test_a_wrong_passphrase_is_named_and_not_shown(desktop, push):
    server = Server(desktop, "srt")
    url, server.url = server.url, server.url.replace(SECRET, "something-else")
    server.start()
    daemon = push(url)
    wait_for_output(daemon, "push", error=lambda error: "passphrase" in (error or "").lower())
    assert all(line.startswith("punktd: ") for line in daemon.log.splitlines())
    assert_discreet(daemon)


def test_a_wrong_parameter_is_not_blamed_on_the_server(desktop, push):
    daemon = push(Server(desktop, "srt").url + "&ipttl=0")
    error = wait_for_output(daemon, "push", error=bool)["error"]
    assert "IPTTL" in error and "no server" not in error
    assert_discreet(daemon)


def test_a_server_that_hangs_up_is_called_less_and_less_often(push):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = "127.0.0.1:%d" % listener.getsockname()[1]
        daemon = push(f"rtmp://me:{SECRET}@{address}/live/{SECRET}")
        listener.settimeout(30)
        calls = []
        while len(calls) < 3:
            with listener.accept()[0]:
                calls.append(time.monotonic())
    assert calls[1] - calls[0] >= 0.5 and calls[2] - calls[1] >= 1
    output = wait_for_output(daemon, "push", state="connecting", error=bool)
    assert f"cannot connect to rtmp://{address}/..." in output["error"]
    assert_discreet(daemon)


def stop_within(daemon, seconds):
    """By interrupting the call that waits for the server, and not by leaving its thread behind."""
    start = time.monotonic()
    daemon.stop()
    with spoilable(0.9):  # an interrupted call has a second to return
        assert "does not take the rest" not in daemon.log
        assert time.monotonic() - start < seconds


@retried
def test_a_server_that_never_answers_does_not_hold_up_the_exit(push):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        daemon = push("rtmp://127.0.0.1:%d/live/key" % listener.getsockname()[1])
        listener.settimeout(30)
        with listener.accept()[0]:
            stop_within(daemon, 4)
    assert "warning" not in daemon.log


@retried
def test_a_frozen_server_costs_the_recording_nothing(desktop, producer, push):
    server = Server(desktop, "rtmp").start()
    path = desktop.new_path("take", ".mkv")
    daemon = push(server.url, path, video={"bitrate": "500M", "fps": 1000})
    producer.start_run(scene="motion", rate=300)
    wait_for_output(daemon, "push", state="writing")
    freeze(server.process.pid)
    dropped = wait_for_output(daemon, "push", dropped=lambda count: count > 20)["dropped"]
    assert daemon.status()["frames"]["dropped"] >= dropped
    producer.stop_run()
    encoded = daemon.status()["frames"]["encoded"]
    assert wait_for_output(daemon, "record", state="writing")["dropped"] == 0
    stop_within(daemon, 5)
    server.stop()
    assert len(containers.frame_times(path)) >= encoded


@pytest.mark.parametrize("trouble, state, words", [
    ("folder", "failed", "Not a directory"), ("disk", "failed", "No space left"),
    ("pipe", "closed", "closed the pipe")])
def test_a_recording_that_ends_leaves_the_push_running(desktop, producer, push, trouble, state,
                                                       words):
    path = desktop.folder / "later/a.mkv"
    path.parent.touch()
    with open("/dev/full", "wb") as full:
        daemon = push(Server(desktop, "udp").url, path if trouble == "folder" else "-",
                      stdout=full if trouble == "disk" else subprocess.PIPE)
    if trouble == "pipe":
        daemon.process.stdout.close()
    producer.send(1)
    wait_for_output(daemon, "record", state=state, error=lambda error: words in error)
    assert words in daemon.log
    before = wait_for_output(daemon, "push", state="writing")["written"]
    wait_for_output(daemon, "push", written=lambda count: count > before + 10)
    assert daemon.status()["recording"] is None

    if trouble == "folder":
        assert daemon.command("reload").returncode == 0
        path.parent.unlink()
        assert daemon.command("reload").returncode == 0
        containers.wait_for_number(path, 1)
    daemon.process.terminate()
    assert daemon.wait_for_exit() == (state == "failed")


def test_a_push_that_comes_or_goes_disturbs_no_other(desktop, producer, start_cpu_daemon):
    servers = {name: Server(desktop, "rtmp").start() for name in ["a", "b"]}
    daemon = start_cpu_daemon(record={"path": None}, video={"fps": 20, "bitrate": "500k"}, **{
        "push a": {"url": servers["a"].url}, "push b": {"url": servers["b"].url, "size": "160x96"}})
    daemon.send_over_new_link(producer, 1)
    for server in servers.values():
        containers.wait_for_number(server.recording, 1)
    assert containers.probe(servers["b"].recording)["video"]["width"] == 160
    daemon.config.write_text(daemon.config.read_text().replace(servers["a"].url, "none"))
    assert daemon.command("reload").returncode == 0
    assert servers["a"].process.wait(TIMEOUT) == 0
    producer.send(2)
    containers.wait_for_number(servers["b"].recording, 2)  # FFmpeg takes no second call
    assert [output["id"] for output in daemon.status()["outputs"]] == ["push b"]


def test_a_still_screen_has_the_whole_bitrate_over_rtmp(desktop, producer, push):
    server = Server(desktop, "rtmp").start()
    push(server.url, video={"fps": 20, "bitrate": "800k"}).send_over_new_link(producer, 1)

    def rate_of_the_last_second():
        frames = containers.packets(server.recording)[-21:]
        return len(frames) == 21 and (8 * sum(int(frame["size"]) for frame in frames[1:]) / (
            float(frames[-1]["pts_time"]) - float(frames[0]["pts_time"])))

    wait_until(lambda: rate_of_the_last_second() == pytest.approx(800e3, rel=0.05), "800 kbit/s")
    server.stop(signal.SIGTERM)
    assert set(video.numbers(containers.decode(server.recording))) == {1}


def test_rtmp_has_the_format_that_services_take_whatever_is_recorded(desktop, producer, push):
    server, path = Server(desktop, "rtmp").start(), desktop.new_path("take", ".mkv")
    daemon = push(server.url, path, video={"chroma": 444, "depth": 10, "bitrate": "500k"})
    daemon.send_over_new_link(producer, 1)
    for each, expected in [(server.recording, "yuv420p"), (path, "yuv444p10le")]:
        containers.wait_for_number(each, 1)
        assert containers.probe(each)["video"]["pix_fmt"] == expected


@pytest.mark.parametrize("name, trusted, refusal", [
    ("localhost", "its own", None), ("localhost", "the system's", "failed verification"),
    ("localhost", "a missing file", "check SSL_CERT_FILE"),
    ("other.example", "its own", "certificate")])
def test_rtmps_sends_only_to_a_server_with_the_right_certificate(desktop, producer, push, name,
                                                                 trusted, refusal):
    both = make_certificate(desktop, name)
    file = {"its own": both, "a missing file": desktop.folder / "missing.pem"}.get(trusted)
    server = Server(desktop, "rtmp").start()
    proxy = TlsProxy(both, int(server.address.rpartition(":")[2]))
    daemon = push(f"rtmps://localhost:{proxy.port}/live/{SECRET}", video={"bitrate": "500k"},
                  env={"SSL_CERT_FILE": file} if file else {})
    if not refusal:
        daemon.send_over_new_link(producer, 1)
        containers.wait_for_number(server.recording, 1)
    else:
        wait_for_output(daemon, "push", error=lambda error: refusal in (error or ""))
        assert proxy.received == 0
    assert_discreet(daemon)
