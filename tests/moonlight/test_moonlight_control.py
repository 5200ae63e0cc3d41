"""What waits in the control channel for a message that is missing."""

from . import wire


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


def test_fragments_count_with_all_the_memory_that_they_take(host):
    """For each of these, ENet keeps a map of 128 KiB."""
    player = host.play()
    with player._lock:
        for _ in range(9):
            player.peer.send_fragment(1 << 20)
    assert player.wait_for_end() != wire.ENDED_WELL
    host.daemon.wait_for_log("too many control messages wait")
