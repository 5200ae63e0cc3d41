"""Apps, and a session from its launch to its end."""

import os
import socket
import struct

import pytest

from harness import wait_until
from harness.processes import is_alive

from . import wire
from .player import VIDEO, Player


def launched(host, device, **wishes):
    reply, key = device.launch()
    return host.keep(Player(reply["sessionUrl0"], key, **wishes))


def wait_for_players(host, count):
    return host.wait_for(lambda status: len(status["players"]) == count)


def read_when_there(path):
    return wait_until(lambda: path.exists() and path.read_text().strip(), path.name)


def test_apps_are_listed_as_they_were_typed_and_reload(start_host, bare_desktop):
    (bare_desktop.folder / "my cover.png").write_bytes(cover := os.urandom(3 << 20))
    title = "Tom & Jerry's <\"Größe\">"
    apps = {f"app {title}": {"cover": '"~/my cover.png" # mine'}, 'App "Steam"': {}}
    host = start_host(moonlight={"name": "A <host> & more"}, **apps)
    device = host.device()
    listed = device.apps()
    assert list(listed) == ["Desktop", title, "Steam"]
    assert b"> " not in device.fetch("/applist")
    assert device.ask("/serverinfo")["hostname"] == "A <host> & more"
    assert device.fetch("/appasset", appid=listed[title]) == cover
    assert device.ask("/appasset", appid=listed["Steam"])["status_code"] == "404"
    assert host.reload(**{"app Steam": {}, "app Desktop": {}}).returncode == 0
    assert device.apps() == {"Steam": listed["Steam"], "Desktop": listed["Desktop"]}
    assert device.ask("/serverinfo")["hostname"] == socket.gethostname()


@pytest.mark.parametrize("typed, command", [
    ("a ; b # c", "a ; b # c"), ('"/my games/x" -y "z"', '"/my games/x" -y "z"'),
    ('"steam -bigpicture"', "steam -bigpicture"), ("'/bin/sh'", "'/bin/sh'")])
def test_a_command_is_the_rest_of_its_line(bare_desktop, typed, command):
    (bare_desktop.folder / "a.conf").write_text(f"[app A]\nCommand = {typed}\n[video]\nfps = 5")
    printed = bare_desktop.run([bare_desktop.punktd, "check", "--config", "a.conf"]).stdout
    assert f"[app A]\ncommand = {command}\n" in printed and "fps = 5\n" in printed


@pytest.mark.parametrize("text, complaint", [
    ("[app]", "a.conf:1: expected [app NAME]"), ("[app A]\ncmd = x", "a.conf:2: cmd: unknown key"),
    ("".join(f"[app {number}]\n" for number in range(65)), "a.conf:65: expected at most 64 apps"),
    ("[moonlight]\nlisten = 0.0.0.0:65530", "from 6 to 65514"),
    ("[moonlight]\nlisten = yes", "such as 0.0.0.0")], ids=range(5))
def test_a_bad_config_is_explained(bare_desktop, text, complaint):
    (bare_desktop.folder / "a.conf").write_text(text)
    result = bare_desktop.run([bare_desktop.punktd, "check", "--config", "a.conf"])
    assert result.returncode == 2 and complaint in result.stderr


def test_an_app_outlasts_its_stream_until_it_is_quit_or_ends(start_host, bare_desktop):
    folder = bare_desktop.folder / "games"
    folder.mkdir()
    host = start_host(**{
        "app Game": {"command": "sleep 600 & echo $! >>child ; wait", "directory": "~/games"},
        "app Crash": {"command": "until [ -e now ]; do sleep 0.05; done; exit 3"}})
    device = host.device()
    assert "No app" in device.launch(None)[0]["status_message"]
    host.play(device, "Game").close()
    child = read_when_there(folder / "child")
    assert wait_for_players(host, 0)["app"] == "Game"
    assert device.ask("/serverinfo")["state"].endswith("_SERVER_BUSY")
    assert "quit that first" in device.launch("Crash")[0]["status_message"]
    players = [host.play(device, None), host.play(host.device(), "Game")]
    wait_for_players(host, 2)
    assert device.ask("/cancel")["cancel"] == "1"
    assert device.ask("/serverinfo")["currentgame"] == "0"
    assert [each.wait_for_end() for each in players] == [wire.ENDED_WELL] * 2
    wait_until(lambda: not is_alive(int(child)), "the child's end")
    assert (folder / "child").read_text().strip() == child

    player = host.play(device, "Crash")
    (bare_desktop.folder / "now").touch()
    assert player.wait_for_end() != wire.ENDED_WELL and host.status()["app"] is None


def test_a_client_that_may_only_watch_neither_starts_nor_quits_an_app(start_host):
    game = {"app Game": {"command": "sleep 600"}}
    host = start_host(**game)
    device = host.device()
    assert device.launch("Game")[0]["gamesession"] == "1"
    assert host.reload(moonlight={"input": "no"}, **game).returncode == 0
    assert device.ask("/cancel")["status_code"] == "403" and device.launch(None)[0]["resume"]
    assert host.reload(**game).returncode == 0 and device.ask("/cancel")["cancel"]
    assert host.reload(moonlight={"input": "no"}, **game).returncode == 0
    assert device.launch("Game")[0]["status_code"] == "403" and device.launch()[0]["gamesession"]


def test_a_launch_that_would_not_encrypt_or_asks_too_much_is_refused(host):
    device = host.device()
    assert "update" in device.launch(corever=0)[0]["status_message"]
    assert device.launch(rikey="00" * 15)[0]["status_code"] == "400"
    assert host.status()["app"] is None
    for wishes in [*({"x-ss-general.encryptionEnabled": bits} for bits in (None, 3, 5, 6)),
                   {"size": (8194, 100)}, {"size": (-2, 100)}, {"fps": 0}, {"packet_size": 16},
                   {"channels": 3}, {"codec": "av1"}, {VIDEO + "maxFPS": "9" * 30}]:
        player = launched(host, device, **wishes)
        assert not player.announce(), wishes
        assert not player.exchange(player.key.seal_rtsp(9, b"PLAY / RTSP/1.0\r\nCSeq: 9\r\n\r\n"))
    assert "it asks for 8-bit 4:2:0 AV1" in host.daemon.log


def test_a_peer_is_nobody_until_its_message_decrypts(host):
    player = launched(host, host.device())
    player.set_up()
    assert player.announce()
    key, player.key = player.key, wire.Key(os.urandom(16), 0)
    player._take_message = lambda packet: player.messages.append(key.open_control(packet)[1:])
    player.connect()
    assert player.wait_for_end() != wire.ENDED_WELL
    assert "does not decrypt" in host.daemon.log and "has joined" not in host.daemon.log


def test_a_bad_message_ends_that_client_alone(host):
    device = host.device()
    bystander = host.play(device)
    not_a_number = struct.pack("<4xI5f", 0, float("nan"), 0, 0, 0, 0)
    for send in [lambda player: player.send_packet(b"\x06\x02" + wire.key_body(0x41, True)),
                 lambda player: player.send(wire.INPUT, wire.key_body(0x41, True)[:-1]),
                 lambda player: player.send(wire.INPUT, wire.input_body(0x0c, bytes(25))),
                 lambda player: player.send(wire.INPUT, wire.input_body(0x55000002, not_a_number)),
                 lambda player: player.send(wire.FRAMES_LOST, bytes(15)),
                 lambda player: player.announce()]:
        wait_for_players(host, 1)
        player = host.play(device, None)
        wait_for_players(host, 2)
        send(player)
        assert player.wait_for_end() != wire.ENDED_WELL
    # What a later client might say is passed over.
    bystander.send(0x7777, b"news")
    bystander.send_input(0x55000099, "8x")
    bystander.send(wire.FRAMES_LOST, struct.pack("<QQ8x", 2**64 - 1, 0))
    device.ask("/cancel")
    assert bystander.wait_for_end() == wire.ENDED_WELL


def test_eight_play_at_once_and_silence_ends_a_session(host):
    device, other = host.device(), host.device()
    players = []
    for count in range(1, 8):
        players.append(host.play(device))
        wait_for_players(host, count)
    unused = launched(host, other)
    assert "8 clients" in device.launch()[0]["status_message"]
    players[0].is_silent = True
    wait_for_players(host, 6)
    assert "it has fallen silent" in host.daemon.log  # and ENet has not given up before that
    host.daemon.wait_for_log("has not connected")
    assert not unused.exchange(unused.key.seal_rtsp(1, b"PLAY / RTSP/1.0\r\nCSeq: 1\r\n\r\n"))


def test_a_reload_keeps_streams_unless_it_moves_the_host(host):
    device, (name, port) = host.device(), host.address
    player = host.play(device)
    assert host.reload(moonlight={"name": "another"}).returncode == 0
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind((name, port + 100 + 10))
        result = host.reload(moonlight={"listen": f"{name}:{port + 100}"})
    assert f"{port + 110}: Address already in use" in result.stderr
    assert "[moonlight] listen" in result.stderr and device.is_paired()
    assert wait_for_players(host, 1) and not player.messages
    assert host.reload(moonlight={"listen": f"{name}:{port + 100}"}).returncode == 0
    assert not host.status()["players"]
    device.address = name, port + 100
    player = host.play(device, None)
    wait_for_players(host, 1)
    assert host.reload(moonlight={"listen": "off"}).returncode == 0
    assert player.wait_for_end() and host.status() is None
    with pytest.raises(ConnectionRefusedError):
        device.is_paired()
    assert "moonlight" in host.daemon.command("clients").stdout


def test_an_app_starts_even_if_no_client_connects(start_host):
    host = start_host(**{"app Game": {"command": "echo yes >started"}})
    host.device().launch("Game")
    assert read_when_there(host.folder / "started")
    host.daemon.wait_for_log("the desktop stays streamed")
    assert host.status()["app"] == "Game"
