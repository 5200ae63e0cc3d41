"""The picture, and what the page says when there is none."""

import re

import pytest

from harness import wait_until
from patterns import SIZE, tiles

from .page import Page


def test_the_colours_are_right(check_picture):
    check_picture()


@pytest.mark.parametrize("video", [{"chroma": 444}, {"codec": "av1", "depth": 10},
                                   {"codec": "hevc"}], ids=str)
def test_each_format_shows_or_gives_way_to_one_that_does(browser, view_producer, video):
    view_producer(browser, video=video)


def test_the_picture_follows_the_source_and_fits_the_window(browser, view_producer):
    browser.resize(800, 600)
    page = view_producer(browser)
    assert page.box("#picture") == [0, 60, 800, 480]
    page.producer.offer(size=(192, 288))
    page.host.send_over_new_link(page.producer, tiles(1, (192, 288), side=32),
                                 shows=lambda status: status["width"] == 192)
    page.wait_for_rgb(tiles(1, (192, 288), side=32))
    assert page.box("#picture") == [200, 0, 400, 600]


def test_a_picture_that_nearly_fills_the_window_is_not_stretched(chromium, view_producer):
    chromium.resize(SIZE[0] // 2 + 2, SIZE[1] // 2 + 2, scale=2)
    assert view_producer(chromium).box("#picture") == [1, 1, SIZE[0] / 2, SIZE[1] / 2]


def test_the_token_leaves_the_address_and_survives_a_reload(chromium, view_producer):
    page = view_producer(chromium)
    address = page.host.link().partition("#")[0]
    assert chromium.evaluate("() => location.href") == address
    page.producer.start_run(rate=10)
    chromium.reload()
    page.wait_for_notice("")


def test_a_missing_or_wrong_token_can_be_put_right(chromium, start_host):
    link = start_host().link()
    page = Page(chromium, link.partition("#")[0])
    page.wait_for_notice("noToken")
    for text, outcome in [(link[:-1], "wrongToken"), (f" {link} ", "waiting")]:
        chromium.call("Input.insertText", text=text)
        page.click_on("#link-form button")
        page.wait_for_notice(outcome)


def test_rotating_the_token_takes_the_picture_away(chromium, view_producer):
    page = view_producer(chromium)
    page.host.link("--rotate")
    page.wait_for_notice("rotated")
    assert chromium.evaluate("() => document.getElementById('picture').width") == 0
    assert page.box("#picture")[2:] == [0, 0]


def test_words_from_the_host_stay_text(chromium, desktop, start_host):
    name = "<b>screen</b>&amp"
    page = Page(chromium, start_host(capture={"node": name}).link())
    page.wait_for_notice("waiting")
    wait_until(lambda: name in page.text("#notice-text"), "the node's name")


def test_a_source_without_input_is_view_only(chromium, view_producer):
    page = view_producer(chromium)
    assert page.box("#view-only") and not page.box("#clipboard") and not page.box("#lock")


def test_full_screen_locks_the_keyboard(chromium, view_producer):
    chromium.before_pages("navigator.keyboard.lock = async () => { window.locked = true; }")
    view_producer(chromium).use_tool("#full-screen")
    chromium.wait_for("() => document.fullscreenElement && window.locked")


def test_an_insecure_address_is_explained(chromium, page_files):
    page = Page(chromium, page_files.replace("127.0.0.1", chromium.INSECURE_HOST))
    page.wait_for_notice("insecure")
    assert "ssh -L" in page.text("#notice")


def spoil_frames(chromium, condition):
    """Makes rubbish of the frames for which a JavaScript condition on `chunk` holds."""
    chromium.before_pages("""{
        const decode = VideoDecoder.prototype.decode;
        VideoDecoder.prototype.decode = function (chunk) {
            const {type, timestamp} = chunk, data = new Uint8Array([1, 2, 3]);
            decode.call(this, %s ? new EncodedVideoChunk({type, timestamp, data}) : chunk);
        };
    }""" % condition)


def test_the_picture_comes_back_after_a_decoding_error(chromium, view_producer):
    spoil_frames(chromium, "window.spoil && window.spoil--")
    page = view_producer(chromium)
    chromium.evaluate("() => window.spoil = 1")
    page.producer.send(tiles(1, side=32))
    page.wait_for_rgb(tiles(1, side=32))
    assert chromium.evaluate("() => window.spoil") == 0


@pytest.mark.parametrize("how", ["refused", "failing"])
def test_a_format_that_does_not_decode_is_named(chromium, start_producer, start_host, how):
    if how == "refused":
        chromium.before_pages("VideoDecoder.isConfigSupported = async () => ({supported: false})")
    else:
        spoil_frames(chromium, "true")
    producer, page = start_producer(), Page(chromium, start_host().link())
    producer.start_run(rate=10)
    page.wait_for_notice("undecodable")
    assert "H.264 4:2:0, 8 bits" in page.text("#notice-text")


def test_the_toolbar_hides_and_the_overlay_tells_how_it_goes(chromium, view_producer):
    page = view_producer(chromium)
    page.producer.start_run(rate=20)
    page.use_tool("#statistics")
    page.mouse("Moved", 5, 300)
    wanted = (r"Route cpu · encoder software\s+320 × 192 · H.264.*Rate\s+[1-9]\d* fps.*"
              r"Delay\s+[1-9][\d.]* ms.*Encode\s+[\d.]+ ms")
    wait_until(lambda: re.search(wanted, page.text("#statistics-panel"), re.DOTALL),
               lambda: f"figures in {page.text('#statistics-panel')}")
    wait_until(lambda: sum(page.box("#toolbar")[1::2]) <= 0, "the toolbar to leave")
