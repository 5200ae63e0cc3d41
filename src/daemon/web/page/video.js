// Decodes the stream, hands each frame on at once, and acknowledges it.

import {describeAvc, toAvc} from "./avc.js";

/** @import {Format, Send, VideoPacket} from "./protocol.js" */

/**
 * @typedef {object} Listener
 * @property {(frame: VideoFrame, packet: VideoPacket | undefined) => void} frame both are lent
 * @property {() => void} failed this format keeps failing; nothing is decoded until the next
 */

// A WebCodecs string for each codec, depth and chroma, at a level that covers 1080p60.
/** @type {[string, number, number, string][]} */
const CANDIDATES = [
    ["h264", 8, 420, "avc1.64002a"],
    ["h264", 10, 420, "avc1.6e002a"],
    ["h264", 8, 444, "avc1.f4002a"],
    ["h264", 10, 444, "avc1.f4002a"],
    ["hevc", 8, 420, "hev1.1.6.L123.90"],
    ["hevc", 10, 420, "hev1.2.4.L123.90"],
    ["hevc", 8, 444, "hev1.4.10.L123.9e.8"],
    ["hevc", 10, 444, "hev1.4.10.L123.9c.8"],
    ["av1", 8, 420, "av01.0.09M.08"],
    ["av1", 10, 420, "av01.0.09M.10"],
    ["av1", 8, 444, "av01.1.09M.08"],
    ["av1", 10, 444, "av01.1.09M.10"],
];

// A desktop's pixels are sRGB. Some systems would take the stream's BT.709 tag for a camera's
// curve, and change the greys.
/** @type {VideoColorSpaceInit} */
const DESKTOP_COLOURS =
    {matrix: "bt709", primaries: "bt709", transfer: "iec61966-2-1", fullRange: false};

// Frames that wait in the decoder beyond these stay unacknowledged, which slows the host down.
const FREE_QUEUE = 2;
const MOST_FAILURES = 3;

/** What this browser can decode, as `hello` lists it. */
export async function decodableFormats() {
    const answers = await Promise.all(CANDIDATES.map(
        ([, , , codec]) => VideoDecoder.isConfigSupported({codec}).catch(() => null)));
    return CANDIDATES
        .filter((_, index) => answers[index]?.supported)
        .map(([codec, depth, chroma]) => ({codec, depth, chroma}));
}

export class Video {
    #send;
    #listener;
    /** @type {Format | null} */
    #format = null;
    /** @type {VideoDecoder | null} */
    #decoder = null;
    /** @type {Uint8Array | undefined} the decoder's; without one it takes frames as they come */
    #description;
    /** @type {VideoPacket[]} */
    #decoding = [];
    #newest = 0;
    #acknowledged = 0;
    #failures = 0;

    /**
     * @param {Send} send
     * @param {Listener} listener
     */
    constructor(send, listener) {
        this.#send = send;
        this.#listener = listener;
    }

    /** For a new connection. */
    reset() {
        this.#newest = this.#acknowledged = 0;
        this.setFormat(null);
    }

    /** @param {Format | null} format */
    setFormat(format) {
        this.#format = format;
        this.#failures = 0;
        this.#close();
    }

    /** @param {VideoPacket} packet */
    decode(packet) {
        this.#newest = packet.seq;
        try {
            if (packet.keyframe && this.#format)
                this.#prepare(this.#format, packet.data);
            if (this.#decoder) {
                this.#decoding.push(packet);
                this.#decoder.decode(new EncodedVideoChunk({
                    type: packet.keyframe ? "key" : "delta",
                    timestamp: packet.seq,
                    data: this.#description ? toAvc(packet.data) : packet.data,
                }));
            }
        } catch (error) {
            this.#fail(error);
        }
        this.#acknowledge();
    }

    /**
     * The parameter sets may change while the format stays, as when another encoder takes over.
     * @param {Format} format
     * @param {Uint8Array} keyframe
     */
    #prepare(format, keyframe) {
        const description = format.codec.startsWith("avc1") ? describeAvc(keyframe) : undefined;
        if (this.#decoder && description?.join() === this.#description?.join())
            return;
        this.#drop();
        this.#description = description;
        this.#open(format);
    }

    /** @param {Format} format */
    #open({codec, width, height, hdr}) {
        const decoder = this.#decoder = new VideoDecoder({
            output: frame => this.#output(frame),
            error: error => decoder === this.#decoder && this.#fail(error),
        });
        decoder.ondequeue = () => this.#acknowledge();
        decoder.configure({
            codec,
            description: this.#description,
            codedWidth: width,
            codedHeight: height,
            colorSpace: hdr ? undefined : DESKTOP_COLOURS,
            optimizeForLatency: true,
            // Every other try does without the GPU, whose decoder refuses some sizes.
            hardwareAcceleration: this.#failures % 2 ? "prefer-software" : "no-preference",
        });
    }

    #drop() {
        if (this.#decoder?.state === "configured")
            this.#decoder.close();
        this.#decoder = null;
        this.#decoding = [];
    }

    #close() {
        this.#drop();
        this.#acknowledge();
    }

    /** @param {VideoFrame} frame */
    #output(frame) {
        const index = this.#decoding.findIndex(packet => packet.seq === frame.timestamp);
        const packet = this.#decoding.splice(0, index + 1).pop();
        // A stream of which only the keyframes decode still counts as failing.
        if (!packet?.keyframe)
            this.#failures = 0;
        try {
            this.#listener.frame(frame, packet);
        } finally {
            frame.close();
        }
    }

    /** @param {unknown} error */
    #fail(error) {
        console.warn("The video decoder has failed:", error);
        this.#close();
        // Browsers take back the idle decoder of a hidden tab, which says nothing of the format.
        const wasReclaimed = error instanceof DOMException && error.name === "QuotaExceededError";
        if (wasReclaimed && document.hidden || ++this.#failures < MOST_FAILURES) {
            this.#send({type: "keyframe"});
        } else {
            this.#format = null;
            this.#listener.failed();
        }
    }

    #acknowledge() {
        // A decoder that is not busy may keep frames until it gets more, so those do not count.
        const waiting = this.#decoder?.decodeQueueSize ? this.#decoding.length : 0;
        const seq = this.#newest - Math.max(0, waiting - FREE_QUEUE);
        if (seq > this.#acknowledged) {
            this.#acknowledged = seq;
            const received = this.#decoding.find(packet => packet.seq === seq)?.received;
            this.#send({type: "ack", seq, held: received && performance.now() - received});
        }
    }
}
