// What a clipboard holds, on the wire and on this device: text, or the bytes of a PNG image.

import {KIND} from "./protocol.js";

/** @typedef {string | Uint8Array<ArrayBuffer>} Clip "" is nothing */

// What a clip replaces on the desktop's clipboard.
export const REPLACES = {all: 0, older: 1, noCopy: 2};

const HEADER = 4;
const PNG = "image/png";
const MIB_MOST = {text: 4, image: 32};

/**
 * Windows hands back with CRLF what it was given with LF.
 * @param {string} text
 */
export const forLinux = text => text.replaceAll("\r\n", "\n").replaceAll("\0", "");

/**
 * @param {Clip} a
 * @param {Clip | null} b
 */
export function isSame(a, b) {
    if (typeof a === "string")
        return typeof b === "string" && forLinux(a) === forLinux(b);
    return b instanceof Uint8Array && a.length === b.length && a.every((byte, i) => byte === b[i]);
}

/**
 * @param {ArrayBuffer} buffer
 * @returns {{clip: Clip, isNews: boolean}}
 */
export function readClip(buffer) {
    const [, isImage, isNews] = new Uint8Array(buffer, 0, HEADER);
    const bytes = new Uint8Array(buffer, HEADER);
    return {clip: isImage ? bytes : new TextDecoder("utf-8", {ignoreBOM: true}).decode(bytes),
            isNews: Boolean(isNews)};
}

/**
 * The message, or a sentence if it is too large.
 * @param {Clip} clip
 * @param {number} replaces
 */
export function writeClip(clip, replaces) {
    const isText = typeof clip === "string";
    const bytes = isText ? new TextEncoder().encode(clip) : clip, kind = isText ? "text" : "image";
    if (bytes.length > MIB_MOST[kind] << 20)
        return `Not sent: the ${kind} is larger than ${MIB_MOST[kind]} MiB`;
    const message = new Uint8Array(HEADER + bytes.length);
    message.set([KIND.clip, isText ? 0 : 1, replaces]);
    message.set(bytes, HEADER);
    return message;
}

/** @param {Blob | undefined} image */
async function bytesOf(image) {
    return image ? image.arrayBuffer().then(buffer => new Uint8Array(buffer), () => "") : "";
}

/**
 * Text comes first, as spreadsheets add a picture of their cells.
 * @param {DataTransfer | null} data of a paste event
 */
export async function pastedClip(data) {
    return forLinux(data?.getData("text/plain") ?? "")
        || bytesOf([...data?.files ?? []].find(file => file.type === PNG));
}

/** It needs the permission. */
export async function readDevice() {
    const [item] = await navigator.clipboard.read();
    if (item?.types.includes("text/plain"))
        return forLinux(await (await item.getType("text/plain")).text());
    return bytesOf(item?.types.includes(PNG) ? await item.getType(PNG) : undefined);
}

/** @param {Clip} clip */
export function writeDevice(clip) {
    return typeof clip === "string" ? navigator.clipboard.writeText(clip)
        : navigator.clipboard.write([new ClipboardItem({[PNG]: new Blob([clip], {type: PNG})})]);
}
