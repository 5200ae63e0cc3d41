"""Moves the harness's desktop into the guest, which is booted once."""

import contextlib

import pytest

from .machine import GUEST_TIMEOUT, Machine, is_prepared


@pytest.fixture(scope="package")
def machine():
    if not is_prepared():
        pytest.skip("needs `make guest`")
    with contextlib.closing(Machine()) as running:
        yield running


@pytest.fixture
def bare_desktop(machine, set_timeout):
    set_timeout(GUEST_TIMEOUT)
    with contextlib.closing(machine.new_desktop()) as desktop:
        yield desktop
