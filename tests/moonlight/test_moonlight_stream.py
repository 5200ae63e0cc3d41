"""The picture and the sound that a Moonlight client gets."""

import contextlib
import ctypes
import os
import random
import signal
import struct

import numpy as np
import pytest

from harness import sound, video, wait_until

from . import wire
from .host import PORT
from .player import VIDEO


@pytest.fixture
def producer(start_producer):
    return start_producer()


@pytest.fixture
def host(producer, start_host):
    return start_host()


def start_playing(host, producer, device=None, scene="numbered", **wishes):
    player = host.play(device, **wishes)
    wait_until(lambda: host.daemon.status()["streams"], "a stream")
    producer.start_run(rate=60, scene=scene)
    player.wait_for_frames(3)
    return player


def marks(player):
    return [frame.mark for frame in player.frames if frame.mark != 1]


def assert_plays(player):
    """It decodes with no complaint, and each picture is whole and no older than the last."""
    numbers = video.numbers(video.pictures(player.stream()))
    assert len(numbers) > 1 and None not in numbers and numbers == sorted(numbers)


def lose_one_frame(player):
    lost = player.frames[-1].number + 30
    player.loses = lambda packet: packet.frame == lost
    player.wait(lambda: player.frames[-1].number > lost + 10, "frames after the loss")
    assert lost not in [frame.number for frame in player.frames]
    return lost


def probe(host, player, kind):
    path = host.folder / "stream"
    path.write_bytes(player.stream())
    result = host.daemon.desktop.run(
        ["ffprobe", "-v", "error", "-f", kind, "-count_frames", "-of", "csv=p=0", "-show_entries",
         "stream=codec_name,width,height,pix_fmt,color_range,color_space", path])
    assert not result.stderr
    return result.stdout.strip()


def test_frames_are_numbered_and_a_still_picture_goes_on(host, producer):
    player = start_playing(host, producer)
    producer.stop_run()
    player.wait_for_frames(25)
    frames = list(player.frames)
    assert [frame.number for frame in frames] == list(range(1, len(frames) + 1))
    assert marks(player)[0] == wire.KEYFRAME == frames[0].mark
    assert [frame.time for frame in frames] == sorted({frame.time for frame in frames})
    assert_plays(player)
    assert [each["protocol"] for each in host.daemon.status()["viewers"]] == ["moonlight"]


@pytest.mark.parametrize("codec, deep, full, colours, expected", [
    ("h264", 0, 0, 0, "h264,160,96,yuv420p,tv,smpte170m"),
    ("h264", 0, 1, 3, "h264,160,96,yuvj444p,pc,bt709"),
    ("hevc", 0, 0, 2, "hevc,160,96,yuv420p,tv,bt709"),
    ("hevc", 1, 1, 2, "hevc,160,96,yuv444p10le,tv,bt709"),
    ("av1", 1, 0, 2, "av1,160,96,yuv420p10le,tv,bt709")])
def test_the_format_is_the_clients(producer, start_host, codec, deep, full, colours, expected):
    host = start_host(video={"codec": codec})
    device = host.device()
    mask = {"h264": 0x40001, "hevc": 0x1c0301, "av1": 0x670001}[codec]
    assert device.ask("/serverinfo")["ServerCodecModeSupport"] == str(mask)
    player = start_playing(host, producer, device, codec=codec, size=(161, 96), **{
        VIDEO + "dynamicRangeMode": deep, "x-ss-video[0].chromaSamplingType": full,
        VIDEO + "encoderCscMode": colours})
    assert ("sprop" in player.description, "AV1/" in player.description) == (
        codec == "hevc", codec == "av1")
    assert probe(host, player, "obu" if codec == "av1" else codec) == expected
    # Clients know a keyframe by the start of its first packet, of which this is the smallest.
    units = [unit[0] for unit in player.frames[0].data[:232].split(video.START_CODE)[1:]]
    if codec == "h264":
        assert [unit & 31 for unit in units[:3]] == [7, 8, 5]
    elif codec == "hevc":
        assert [unit >> 1 for unit in units[:3]] == [32, 33, 34] and 16 <= units[3] >> 1 <= 21


def test_a_rate_that_is_capped_below_the_displays_stays_there(host, producer):
    """Android asks for one frame a second less, so that none waits in its queue."""
    start_playing(host, producer, fps=119, **{VIDEO + "clientRefreshRateX100": 11988})
    assert host.daemon.status()["streams"][0]["fps"] == 119


def test_scattered_loss_gets_more_parity_and_costs_no_bitrate(host, producer):
    player = start_playing(host, producer, packet_size=256)
    host.wait_for(lambda status: status["players"][0]["parity_for_loss"] < 0.03)
    clean = host.daemon.status()["streams"][0]["bitrate"]
    player.loses = lambda packet: packet.position % 12 == 0 and packet.frame % 2
    status = host.wait_for(lambda status: status["players"][0]["parity_for_loss"] > 0.05)
    assert player.repaired and status["players"][0]["losses"] == 0
    assert host.daemon.status()["streams"][0]["bitrate"] < clean
    assert_plays(player)


def test_a_full_link_gets_less_until_it_has_room_again(host, producer):
    player = start_playing(host, producer, bitrate=30_000_000, packet_size=256)
    assert host.daemon.status()["streams"][0]["bitrate"] > 15e6  # whatever [video] says
    player.loses = lambda packet: packet.position % 2
    host.wait_for(lambda status: status["players"][0]["bitrate_now"] < 8e6)
    assert host.daemon.status()["streams"][0]["bitrate"] < 8e6
    player.loses = lambda packet: False
    player.wait_for_frames(10)
    low = host.status()["players"][0]["bitrate_now"]
    host.wait_for(lambda status: status["players"][0]["bitrate_now"] > low)


def test_a_lost_frame_costs_no_keyframe_unless_the_decoder_needs_one(host, producer):
    device = host.device()
    able = start_playing(host, producer, device, fps=20)
    unable = host.play(device, fps=60, invalidates=False)
    unable.wait_for_frames()
    for player, mark in (able, wire.AFTER_LOSS), (unable, wire.KEYFRAME):
        before = len(marks(player))
        lose_one_frame(player)
        assert set(marks(player)[before:]) == {mark}
        assert_plays(player)


def test_reports_that_cross_the_repair_on_their_way_cost_nothing(host, producer):
    """A client tells of a loss again with each frame, until the repair has reached it."""
    player = start_playing(host, producer, fps=20)
    lost = lose_one_frame(player)
    before = marks(player)
    player.send(wire.FRAMES_LOST, struct.pack("<QQ8x", lost, lost))
    player.wait_for_frames(10)
    assert marks(player) == before


def test_a_keyframe_of_several_blocks_is_spread_out_and_repaired(start_producer, start_host):
    producer, host = start_producer((640, 480)), start_host()
    packets = []
    player = host.play(size=(640, 480), fps=5, bitrate=40_000_000, packet_size=1024,
                       loses=lambda packet: packets.append(packet) or packet.position % 40 == 7)
    noise = np.random.default_rng(1).integers(0, 256, (480, 640, 3), np.uint8)
    wait_until(lambda: producer.send(noise) and player.frames, "a frame")
    wait_until(lambda: any(each.blocks > 1 for each in packets), "a large frame")
    player.wait_for_frames(2)
    assert len(video.decode(player.stream())) >= 3 and player.repaired > 5
    sequence = [int.from_bytes(each.bytes[2:4], "big") for each in packets]
    assert sequence == list(range(len(sequence)))


def test_each_client_has_its_own_stream_and_outlasts_the_engine(host, producer):
    device = host.device()
    players = [start_playing(host, producer, device), host.play(device),
               host.play(device, size=(640, 384), fps=30)]
    for each in players:
        each.wait_for_frames(3)
    status = host.daemon.status()
    assert [(each["width"], each["fps"]) for each in status["streams"]] == [
        (320, 60), (320, 60), (640, 30)]
    keyframes = [len(marks(each)) for each in players]
    host.daemon.restarts_expected = True
    os.kill(status["engine_pid"], signal.SIGKILL)
    for each, before in zip(players, keyframes):
        each.wait(lambda: marks(each)[before:] == [wire.KEYFRAME], "a keyframe")
        each.wait_for_frames(5)
        assert not each.messages and each.frames[-1].number <= len(each.frames) + 1
        assert_plays(each)


def test_what_was_overheard_is_of_no_use_and_no_nonce_comes_twice(host, producer):
    device = host.device()
    first = start_playing(host, producer, device)
    assert not first.exchange(first.last_request)
    with contextlib.closing(first.open_socket(first.sockets["video"].getpeername()[1])) as thief:
        thief.send(first.pings["video"].encode() + bytes(4))
        first.wait_for_frames(10)
        with pytest.raises(BlockingIOError):
            thief.recv(2000)
    device.ask("/cancel")
    first.wait_for_end()
    again = host.play(device, key=first.key)
    again.wait_for_frames(10)
    device.ask("/cancel")
    again.wait_for_end()
    nonces = first.nonces + again.nonces
    assert len(set(nonces)) == len(nonces)


def opus_pitches(packets, channels, streams, coupled):
    opus = ctypes.CDLL("libopus.so.0")
    opus.opus_multistream_decoder_create.restype = ctypes.c_void_p
    decoder = ctypes.c_void_p(opus.opus_multistream_decoder_create(
        sound.RATE, channels, streams, coupled, bytes(range(channels)), None))
    samples = np.zeros((len(packets), 240, channels), np.float32)
    for packet, room in zip(packets, samples):
        assert opus.opus_multistream_decode_float(
            decoder, packet, len(packet), ctypes.c_void_p(room.ctypes.data), 240, 0) == 240
    opus.opus_multistream_decoder_destroy(decoder)
    return [sound.pitches(each) for each in samples.reshape(-1, channels).T]


def test_each_channel_of_sound_is_in_its_place(desktop, start_host):
    names, pitches = "FL FR FC LFE RL RR SL SR", [500 * (1 + each) for each in range(8)]
    sound.add_sink(desktop, "speakers", channels=names)
    host = start_host(audio={"source": "speakers"})
    sound.play(desktop, np.stack([sound.tone(each) for each in pitches], axis=1), "speakers",
               channels=names)
    device = host.device()
    for quality, streams, coupled in (0, 5, 3), (1, 8, 0):
        player = host.play(device, channels=8, bitrate=20_000_000,
                           **{"x-nv-audio.surround.AudioQuality": quality})
        assert f"surround-params=8{streams}{coupled}" in player.description

        def heard():
            return opus_pitches(list(player.sound.values())[-100:], 8, streams, coupled)

        player.wait(lambda: player.sound_blocks > 25, "parity")
        wait_until(lambda: heard() == [[each] for each in pitches], lambda: f"other than {heard()}")
        assert len({len(each) for each in player.sound.values()}) == 1


def test_ipv6_and_a_host_with_several_addresses(producer, start_host):
    """The client's sockets take nothing from another address than the one that they reached."""
    port = PORT + 100 * random.SystemRandom().randrange(2, 40)
    host = start_host(moonlight={"listen": f"[::]:{port}"})
    host.address = host.address[0], port
    device = host.device()
    start_playing(host, producer, device)
    device.address = "::1", port
    host.play(device).wait_for_frames()
    assert [each["address"] for each in host.daemon.status()["viewers"]] == ["127.0.0.1", "::1"]


def test_a_client_is_told_when_the_picture_is_hdr(start_producer, start_host):
    producer = start_producer(format="xRGB_210LE", hdr=True)
    host = start_host(video={"codec": "hevc", "depth": 10})
    player = host.play(codec="hevc", **{VIDEO + "dynamicRangeMode": 1})
    wait_until(lambda: producer.send(np.zeros((192, 320), np.uint32)) and player.frames, "a frame")
    assert struct.unpack("<B13H", player.wait_for_message(wire.HDR))[:3] == (1, 35400, 14600)
    assert probe(host, player, "hevc") == "hevc,320,192,yuv420p10le,tv,bt2020nc"


def test_a_stream_that_cannot_be_made_ends_that_client_alone(producer, start_host):
    host = start_host(video={"codec": "hevc"})
    device = host.device()
    bystander = start_playing(host, producer, device)
    assert host.play(device, size=(8192, 8192), codec="hevc").wait_for_end() != wire.ENDED_WELL
    bystander.wait_for_frames(5)
    assert not bystander.messages
