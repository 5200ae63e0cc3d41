"""Browsers play what the `cuda` encoder's kernels make."""

import base64

import numpy as np

import h264
from harness import video

from . import pictures
from .page import Page

# Gives the pictures that a Video shows. Its decoder is as narrow as Safari's: without a description
# it knows a keyframe's first picture parameter set alone.
PLAY = pictures.WITH_PIXELS % """async (units, keyframes, width, height) => {
    let decoder, isDescribed;
    window.VideoDecoder = class extends VideoDecoder {
        configure(config) {
            [decoder, isDescribed] = [this, Boolean(config.description)];
            super.configure(config);
        }
        decode(chunk) {
            const bytes = new Uint8Array(chunk.byteLength);
            chunk.copyTo(bytes);
            const sets = `,${bytes},`.split(",0,0,1,104,").length - 1;
            if (!isDescribed && sets > 1)
                throw new Error("the second picture parameter set would be lost");
            super.decode(chunk);
        }
    };
    const shown = [];
    const player = new (await import("./video.js")).Video(() => {}, {
        frame: frame => shown.push(pixels(frame, frame.displayWidth, frame.displayHeight)),
        failed() {},
    });
    player.setFormat({codec: "avc1.640c29", width, height});
    for (const [index, unit] of units.entries()) {
        const data = Uint8Array.from(atob(unit), letter => letter.charCodeAt(0));
        player.decode({keyframe: keyframes[index], seq: index + 1, data});
        if (keyframes[index + 1] ?? true)
            await decoder.flush();
    }
    return shown;
}"""


def test_the_viewer_shows_it(standins, check_picture):
    check_picture(video={"encoder": "cuda"}, env=standins(names=["cuda"]).env)


def test_scrolling_text_in_slices_comes_out_as_ffmpeg_has_it(browser):
    page = h264.planes(h264.text, np.random.default_rng(2), 200, 300)
    page[0], page[1:] = 16 + page[0] // 2, 128
    shots = [h264.Shot(h264.to_nv12(page[:, 7 * i:7 * i + 120]), 26, i == 5) for i in range(10)]
    coded, = h264.code([h264.Clip(shots, 3)], h264.ON_THE_CPU)
    stream = b"".join(frame.packet for frame in coded)
    shown, wanted = pictures.decode(browser, stream), video.decode(stream)
    assert len(shown) == len(wanted) == len(shots)
    for rgb, picture in zip(shown, wanted):
        assert video.psnr(video.expected(rgb).y, picture.y) > 40


def test_the_page_tells_its_decoder_of_both_entropy_coders(browser, page_files):
    """The fine frames have CAVLC and the coarse ones CABAC. The second clip has another SPS."""
    random = np.random.default_rng(1)
    noises = [np.vstack([random.integers(64, 192, (64, 96), np.uint8),
                         np.full((32, 96), 128, np.uint8)]) for _ in range(2)]
    shots = [h264.Shot(noises[i // 2 % 2], qp) for i, qp in enumerate((44, 44, 12, 44))]
    clips = h264.code([h264.Clip(shots, 2), h264.Clip(shots, 2, references=4)], h264.ON_THE_CPU)
    packets = [frame.packet for clip in clips for frame in clip]
    shown = Page(browser, page_files).browser.evaluate(
        PLAY, [base64.b64encode(packet).decode() for packet in packets],
        2 * [True, False, False, False], 96, 64)
    wanted = video.decode(b"".join(packets))
    assert len(shown) == len(wanted) == len(packets)
    for pixels, picture in zip(shown, wanted):
        assert video.psnr(video.expected(pictures.to_rgb(pixels)).y, picture.y) > 40
