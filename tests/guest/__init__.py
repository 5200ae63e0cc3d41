"""Tests that run punktd in a QEMU guest, where dmabufs and fences are real."""
