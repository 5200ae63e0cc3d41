"""What waits in the control channel for a message that is missing."""

import ctypes

import pytest

from . import wire

TAKES_ANY_COUNT = pytest.mark.skipif(
    ctypes.CDLL("libenet.so.7").enet_linked_version() >= 0x010312,
    reason="from 1.3.18, libenet itself refuses a packet with more fragments than bytes")


def test_messages_that_were_dropped_leave_their_room_free(host):
    """As a finger's moves are on a lossy link. These are larger, and add up to 1.5 MB."""
    player = host.play()

    def message(size=8):
        return player.key.seal_control(next(player.counters), wire.KEEP_ALIVE, bytes(size))

    for _ in range(40):
        with player._lock:
            player.peer.send_overtaking(message(), [message(3800) for _ in range(10)], message())
        player.wait(player.peer.has_all_arrived, "acknowledgements")
    assert len(host.status()["players"]) == 1


@pytest.mark.parametrize("packets, fragments, size", [
    pytest.param(9, 1 << 20, 2, marks=TAKES_ANY_COUNT), (230, 4096, 4096)])
def test_fragments_count_with_all_the_memory_that_they_take(host, packets, fragments, size):
    """ENet keeps a bit for each fragment. Only with those do these packets pass 1 MiB."""
    player = host.play()
    with player._lock:
        for _ in range(packets):
            player.peer.send_fragment(fragments, size)
    assert player.wait_for_end() != wire.ENDED_WELL
    host.daemon.wait_for_log("too many control messages wait")
