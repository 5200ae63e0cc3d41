// Turns H.264 from Annex B into the form it has in an MP4 file. From Annex B, Safari sets its
// decoder up with the first picture parameter set alone, and the `cuda` encoder uses two.

const SEQUENCE = 7;
const PICTURE = 8;
const LENGTH_BYTES = 4;
const PROFILE_HIGH = 100;
// 4:2:0, 8 bits of luma and of chroma, and no extensions. The ones are reserved bits.
const HIGH_TRAILER = [0xfc | 1, 0xf8, 0xf8, 0];

/** @param {Uint8Array} frame */
function nalUnits(frame) {
    const starts = [];
    for (let at = frame.indexOf(1); at >= 0; at = frame.indexOf(1, at + 1)) {
        if (frame[at - 1] === 0 && frame[at - 2] === 0)
            starts.push(at + 1);
    }
    // No unit ends with a zero, so those belong to the next start code.
    const ends = [...starts.slice(1).map(start => start - 1), frame.length];
    return starts.map((start, index) => {
        let end = ends[index];
        while (frame[end - 1] === 0)
            end--;
        return frame.subarray(start, end);
    });
}

/** @param {Uint8Array} unit */
const typeOf = unit => unit[0] & 0x1f;

/** @param {Uint8Array} set */
const withLength = set => [set.length >> 8, set.length & 0xff, ...set];

/**
 * The decoder's `description`, an AVCDecoderConfigurationRecord, if the stream needs one.
 * @param {Uint8Array} keyframe
 */
export function describeAvc(keyframe) {
    const units = nalUnits(keyframe);
    const sequence = units.find(unit => typeOf(unit) === SEQUENCE);
    const pictures = units.filter(unit => typeOf(unit) === PICTURE);
    if (sequence?.[1] !== PROFILE_HIGH || pictures.length < 2)
        return undefined;
    const version = 1, profileAndLevel = sequence.subarray(1, 4);
    return Uint8Array.of(
        version, ...profileAndLevel, 0xfc | LENGTH_BYTES - 1,
        0xe0 | 1, ...withLength(sequence),
        pictures.length, ...pictures.flatMap(withLength),
        ...HIGH_TRAILER);
}

/**
 * A frame for a decoder that has that description: each unit behind its length.
 * @param {Uint8Array} frame
 */
export function toAvc(frame) {
    const units = nalUnits(frame).filter(unit => ![SEQUENCE, PICTURE].includes(typeOf(unit)));
    const sample = new Uint8Array(units.reduce((sum, unit) => sum + LENGTH_BYTES + unit.length, 0));
    const view = new DataView(sample.buffer);
    let at = 0;
    for (const unit of units) {
        view.setUint32(at, unit.length);
        sample.set(unit, at + LENGTH_BYTES);
        at += LENGTH_BYTES + unit.length;
    }
    return sample;
}
