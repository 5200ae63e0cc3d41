"""The tests' client agrees with bytes that passed between moonlight-embedded 2.7.1 and a host."""

import pytest

from . import wire

h = bytes.fromhex
KEY = wire.Key(h("25ea50f1e257a89c0751b233ba8b5db5"), 1598101232)
# The starts of two packets of data and their two of parity.
VIDEO = [
    h("9000001200001770000000000000000000120000020000000500108030038000010c0001f803000000000001"),
    h("9000001300001770000000000000000000130000020000000300108030138000dddf6f8537777bbbbdddfa3f"),
    h("9000001400001770000000000000000000f30000020000008d00f38030238000c5b825069aa229696b4b569b"),
    h("9000001500001770000000000000000000890000020000008c00f3803033800014e5b93836b4b3d3d0e07d65"),
]


def test_the_key_of_a_pin():
    answer = h(
        "48bb61099e6d1d8017e1cf654d6af011e12caf0de118f730a125da901f9473fa209e0dcf24a16d43426110f4"
        "b19ff152")
    cipher = wire.pin_cipher(h("d0d40adc9690b168f49cce0523bdc0dd"), "1234")
    assert cipher.decryptor().update(answer)[32:] == h("c9e980e0209e287d559a58bc1d520ed6")


def test_rtsp():
    text = (b"PLAY / RTSP/1.0\r\nCSeq: 7\r\nX-GS-ClientVersion: 14\r\nHost: 0.0.0.0\r\n"
            b"Session: 1234ABCD\r\n\r\n")
    assert KEY.seal_rtsp(7, text).startswith(h(
        "8000005600000007dea75d60e09df38b4a0a7bb8ae8bed2e"))
    assert KEY.open_rtsp(h(
        "8000001c00000007ef80639490d4c24ea71197e79b52512b74d3446e4aec0b68650e129032bdde023996d14e"
        "7a01da4ad48791a2"))[1] == "RTSP/1.0 200 OK\r\nCSeq: 7\r\n\r\n"


def test_control_messages():
    assert KEY.seal_control(16, wire.INPUT, wire.key_body(0x41, True)) == h(
        "0100260010000000f7cdf72a0cd05cfbac46d90e4385a42b3af84e2e2f8e31228231f7d684ef1a691993")
    ending = h(
        "01001c0002000000f8ea3d26b1d7b4ddddab995663cd6aaa95734a943f773e55")
    assert KEY.open_control(ending) == (2, wire.TERMINATION, h("80030023"))
    assert wire.block_report(1, 7, 2, 6, 1, 20, 0, 2)[10:] == h("0007000200060001140002")


@pytest.mark.parametrize("kept", [(0, 1), (0, 2), (1, 3), (2, 3)], ids=str)
def test_video_is_repaired_from_any_two_packets(kept):
    packets = {position: wire.read_video(VIDEO[position]) for position in kept}
    assert {(each.frame, each.data, wire.parity_count(each), each.position - position)
            for position, each in packets.items()} == {(2, 2, 2, 0)}
    assert [each[32:] for each in wire.repair(packets)] == [each[32:] for each in VIDEO[:2]]


def test_sound_and_its_parity():
    opus = KEY.open_sound(1, h(
        "9df2c223eae70e22e164f6b49c6fdd378d208cd79635cd0fa9a10e0e686c72af1d5d1d4912aadc3aa0e0b55b"
        "c949284b08d0cb744e559cb2484ce288a810146cb30383ceb9c8ef35333fe2098f4c36c8d8a03ef79ce9b319"
        "b82acddd21a4812f906ab1a2559c541dc5ec7bca1f446c355fa55798379883777169edde9a3f8f43"))
    assert opus.startswith(h("f4c8b3e8fa868920"))
    starts = [h("b319dc3d"), h("9df2c223"), h("f4d509e2"), h("a75b8ba5")]
    assert [wire.combine(row, starts).tobytes() for row in wire.SOUND_MATRIX] == [
        h("2a30ea08"), h("29010fc4")]
