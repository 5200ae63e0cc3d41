"""What a browser makes of a stream, as RGB arrays."""

import base64

import numpy as np

from harness import video

# Without a GPU, browsers convert with a coefficient for blue that is 5 % short, which costs up to 6
# levels. The wrong matrix or range costs 15 and more.
TOLERANCE = 8

# Defines pixels(source, width, height) for the function that follows it.
WITH_PIXELS = """(pixels => %s)((source, width, height) => {
    const context = new OffscreenCanvas(width, height).getContext("2d");
    context.drawImage(source, 0, 0);
    const bytes = context.getImageData(0, 0, width, height).data;
    let text = "";
    for (let at = 0; at < bytes.length; at += 8192)
        text += String.fromCharCode(...bytes.subarray(at, at + 8192));
    return [width, height, btoa(text)];
})"""

DECODE = WITH_PIXELS % """async (codec, units, keyframes) => {
    const pictures = [];
    const decoder = new VideoDecoder({
        output(frame) {
            pictures.push(pixels(frame, frame.displayWidth, frame.displayHeight));
            frame.close();
        },
        error() {},  // flush() throws it
    });
    decoder.configure({codec, optimizeForLatency: true});
    units.forEach((unit, timestamp) => decoder.decode(new EncodedVideoChunk({
        type: keyframes[timestamp] ? "key" : "delta", timestamp,
        data: Uint8Array.from(atob(unit), letter => letter.charCodeAt(0)),
    })));
    await decoder.flush();
    decoder.close();
    return pictures;
}"""


def to_rgb(pixels):
    width, height, text = pixels
    return np.frombuffer(base64.b64decode(text), np.uint8).reshape(height, width, 4)[..., :3]


def difference(a, b):
    """The largest mean difference in any 8x8 block of two RGB arrays, measured in YCbCr, where it
    does not matter how a browser has stretched the chroma."""
    if a.shape != b.shape:
        return float("inf")
    return video.worst_block(video.expected(a), video.expected(b))


def decode(browser, stream):
    """Each frame of a raw H.264 stream (a path or bytes), decoded through WebCodecs."""
    units = video.access_units(stream)
    parameters = next(unit for unit in units[0].split(video.START_CODE)[1:]
                      if unit[0] & 31 == video.SPS)
    browser.open_blank()
    return [to_rgb(pixels) for pixels in browser.evaluate(
        DECODE, f"avc1.{parameters[1:4].hex()}",
        [base64.b64encode(unit).decode() for unit in units], video.keyframe_flags(stream))]
