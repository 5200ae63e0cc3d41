"""The host for Moonlight, and a small client of its protocol."""
