// The messages of docs/viewer-protocol.md. Times are in milliseconds.

/**
 * @typedef {object} HostState
 * @property {"idle" | "waiting" | "streaming"} state
 * @property {string} detail
 * @property {string | null} route
 * @property {string | null} encoder
 * @property {"control" | "view"} role
 * @property {boolean} input
 * @property {boolean} clipboard
 * @property {boolean} resize
 * @property {boolean} microphone
 * @property {number} viewers
 */

/**
 * @typedef {object} PairingState
 * @property {string[]} waiting the addresses of Moonlight's clients
 * @property {"none" | "proving" | "paired" | "failed"} state of the last PIN
 * @property {string | null} detail
 */

/**
 * @typedef {object} Format
 * @property {string} codec
 * @property {string} name
 * @property {number} width
 * @property {number} height
 * @property {number} depth
 * @property {number} chroma
 * @property {boolean} hdr
 * @property {boolean} decodable
 */

/** @typedef {{bitrate: number, estimate: number, rtt: number, skipped: number}} LinkStats */
/** @typedef {ReturnType<typeof readVideo>} VideoPacket */
/** @typedef {{type: string} & Record<string, unknown>} Message */
/** @typedef {(message: Message) => void} Send */

// The first byte of a binary message.
export const KIND = {video: 1, sound: 2, clip: 4, cursor: 5, file: 6, microphone: 8};
export const SOUND = {codec: "opus", sampleRate: 48000, numberOfChannels: 2};

/** @param {ArrayBuffer} buffer */
export function readVideo(buffer) {
    const view = new DataView(buffer);
    return {
        keyframe: Boolean(view.getUint8(1) & 1),
        seq: view.getUint32(4, true),
        drawn: view.getFloat64(16, true),
        arrived: view.getFloat64(24, true),
        painted: view.getFloat64(32, true),
        taken: view.getFloat64(40, true),
        encoded: view.getFloat64(48, true),
        data: new Uint8Array(buffer, 64),
        // On this page's clock, unlike the others.
        received: performance.now(),
    };
}

/** @param {ArrayBuffer} buffer */
export function readSound(buffer) {
    return new EncodedAudioChunk({
        type: "key",
        timestamp: Math.round(new DataView(buffer).getFloat64(8, true) * 1000),
        data: new Uint8Array(buffer, 16),
    });
}

/**
 * Such as "H.264 4:2:0, 8 bits".
 * @param {Format} format
 */
export function describeFormat({name, chroma, depth, hdr}) {
    const codec = name === "h264" ? "H.264" : name.toUpperCase();
    return `${codec} ${[...String(chroma)].join(":")}, ${depth} bits${hdr ? ", HDR" : ""}`;
}
