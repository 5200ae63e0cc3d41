"""Tests that need an NVIDIA GPU. It need not have NVENC or dmabufs."""
