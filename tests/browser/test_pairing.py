"""The viewer's field for Moonlight's PIN."""

from concurrent.futures import ThreadPoolExecutor

from harness import TIMEOUT, wait_until
from moonlight.device import Device, Pairing
from moonlight.host import own_address


def test_the_page_asks_for_the_pin_while_a_client_waits(chromium, view_producer):
    address = own_address()
    page = view_producer(chromium, moonlight={"listen": "%s:%d" % address})
    assert not page.box("#pairing-panel")
    with ThreadPoolExecutor() as threads:
        attempt = threads.submit(Pairing(Device(address, page.host.desktop.folder), "0427").run)
        wait_until(lambda: page.box("#pairing-panel"), "the field")
        assert page.text("#pairing-text").startswith("127.0.0.1 asks")
        page.click_on("#pin")
        chromium.call("Input.insertText", text="0427")
        page.click_on("#pairing-form button")
        assert attempt.result(TIMEOUT)
    wait_until(lambda: "paired with 127.0.0.1" in page.text("#toast"), "the outcome")
    assert not page.box("#pairing-panel")
