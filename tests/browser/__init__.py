"""The viewer, and streams, in real browsers."""
