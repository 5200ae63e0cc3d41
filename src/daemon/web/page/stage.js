// The canvas: draws frames, fits them into the window, and knows how much room there is. It gets
// a `layout` event when it may have moved.

import {element} from "./dom.js";

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{width: number, height: number, scale: number}} Room the fields of `resize` */

// A phone's third pixel costs more to encode than it shows.
const MOST_SCALE = 2;
// Mutter does not scale a monitor that would be left with less.
const LEAST_SCALED_AREA = 800 * 480;
// Text that is smaller by no more than this reads as well.
const UNNOTICED = 1.15;
// The host rounds sizes down. A picture that is this close to the room is not stretched, which
// would blur its text.
const SLACK_PIXELS = 16;
const MOST_ZOOM = 6;
const SETTLE_MS = 200;

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/**
 * The monitor for a room of so many CSS pixels, with text of about the size that pages have.
 * @param {number} width
 * @param {number} height
 * @param {number} ratio device pixels for each
 */
function monitorFor(width, height, ratio) {
    /** @type {(scale: number, growth?: number) => Room} */
    const sized = (scale, growth = 1) => {
        /** @param {number} length */
        const pixels = length => Math.max(1, growth > 1
            ? Math.ceil(length * growth) * scale : Math.round(length * scale));
        return {width: pixels(width), height: pixels(height), scale};
    };
    const growth = Math.sqrt(LEAST_SCALED_AREA / Math.max(1, width * height));
    // A small dense screen asks for more and shrinks it, rather than get text of half the size.
    if (ratio >= MOST_SCALE)
        return sized(MOST_SCALE, growth);
    // With too few device pixels for a scale of 2, a desktop that has no fractions would stay at 1.
    if (ratio > UNNOTICED && growth * MOST_SCALE > ratio)
        return growth <= UNNOTICED ? sized(MOST_SCALE, growth) : sized(1);
    return sized(ratio);
}

export class Stage {
    area = element("stage");
    canvas = element("picture", HTMLCanvasElement);
    // `desynchronized` lets a frame reach the screen without waiting for the page's next paint.
    #context = /** @type {CanvasRenderingContext2D} */ (
        this.canvas.getContext("2d", {alpha: false, desynchronized: true}));
    /** Pixels of the picture for each of the desktop's units, as far as that is known. */
    desktopScale = 1;
    #zoom = 1;
    // The point of the picture, from 0 to 1, that is in the middle of the room.
    #centre = {x: 0.5, y: 0.5};

    // The last that was touched, where the text is likely to go.
    #touched = {x: 0.5, y: 0};
    // The room's height without a phone's keyboard, while that is open.
    #fullHeight = 0;
    #lastRoom = new DOMRect();
    #isTyping;

    /**
     * @param {() => void} roomChanged called once the size has settled
     * @param {() => boolean} isTyping whether a phone's keyboard takes part of the room
     */
    constructor(roomChanged, isTyping) {
        this.#isTyping = isTyping;
        this.area.addEventListener("pointerdown", event => { this.#touched = this.locate(event); });
        let timer = 0;
        const changed = () => {
            this.#followKeyboard();
            this.#layOut();
            clearTimeout(timer);
            timer = setTimeout(roomChanged, SETTLE_MS);
        };
        // The ratio changes alone when the window moves to another screen.
        const watchRatio = () => matchMedia(`(resolution: ${devicePixelRatio}dppx)`)
            .addEventListener("change", () => { changed(); watchRatio(); }, {once: true});
        new ResizeObserver(changed).observe(this.area);
        watchRatio();
    }

    room() {
        const {width, height} = this.area.getBoundingClientRect();
        return monitorFor(width, Math.max(height, this.#fullHeight), devicePixelRatio);
    }

    /** Whether some of the picture is out of sight. */
    get overflows() {
        const shown = this.canvas.getBoundingClientRect(), room = this.area.getBoundingClientRect();
        return shown.width > room.width + 1 || shown.height > room.height + 1;
    }

    /** CSS pixels for each of the picture's. */
    get magnification() {
        return this.canvas.getBoundingClientRect().width / this.canvas.width || 1;
    }

    /** @param {VideoFrame} frame */
    draw(frame) {
        const {displayWidth: width, displayHeight: height} = frame;
        if (this.canvas.width !== width || this.canvas.height !== height) {
            Object.assign(this.canvas, {width, height});
            this.#layOut();
        }
        this.#context.drawImage(frame, 0, 0);
    }

    clear() {
        this.canvas.width = this.canvas.height = 0;
        // Chromium goes on showing an empty canvas's last frame at the size of its box.
        this.canvas.style.width = this.canvas.style.height = "0";
    }

    /**
     * A point of the window, from 0 to 1 across the picture.
     * @param {Point} point
     */
    locate({x, y}) {
        const {left, top, width, height} = this.canvas.getBoundingClientRect();
        return {x: clamp((x - left) / width || 0, 0, 1), y: clamp((y - top) / height || 0, 0, 1)};
    }

    /**
     * Magnifies the picture, and moves what was at one point of the window to another.
     * @param {number} factor
     * @param {Point} from
     * @param {Point} to
     */
    pinch(factor, from, to) {
        const held = this.locate(from);
        this.#zoom = clamp(this.#zoom * factor, 1, MOST_ZOOM);
        const room = this.area.getBoundingClientRect();
        const {width, height} = this.#shownSize(room);
        this.#centre = {
            x: held.x + (room.left + room.width / 2 - to.x) / width,
            y: held.y + (room.top + room.height / 2 - to.y) / height,
        };
        this.#layOut();
    }

    /**
     * Moves the picture by CSS pixels as far as its edges allow, and returns what is left over.
     * @param {Point} by
     */
    pan({x, y}) {
        const room = this.area.getBoundingClientRect();
        const {width, height} = this.#shownSize(room);
        /** @type {(centre: number, by: number, space: number, length: number) => number[]} */
        const along = (centre, by, space, length) => {
            const margin = Math.min(space / length, 1) / 2;
            const from = clamp(centre, margin, 1 - margin);
            const to = clamp(from - by / length, margin, 1 - margin);
            return [to, by + (to - from) * length];
        };
        const [centreX, restX] = along(this.#centre.x, x, room.width, width);
        const [centreY, restY] = along(this.#centre.y, y, room.height, height);
        this.#centre = {x: centreX, y: centreY};
        this.#layOut();
        return {x: restX, y: restY};
    }

    // The keyboard covers the picture, where shrinking it would make its text unreadable.
    #followKeyboard() {
        const before = this.#lastRoom, room = this.#lastRoom = this.area.getBoundingClientRect();
        if (!this.#isTyping() || room.width !== before.width) {
            this.#fullHeight = 0;
        } else if (!this.#fullHeight) {
            this.#fullHeight = before.height;
            this.#centre = {x: this.#centre.x, y: this.#touched.y};
        }
    }

    /** @param {DOMRect} room */
    #shownSize(room) {
        const {width, height} = this.canvas;
        const fit = Math.min(room.width / width, Math.max(room.height, this.#fullHeight) / height);
        const spare = (fit * devicePixelRatio - 1) * Math.min(width, height);
        const isClose = spare > -1 && spare < SLACK_PIXELS;
        const scale = (isClose ? 1 / devicePixelRatio : fit) * this.#zoom;
        return {width: width * scale, height: height * scale};
    }

    #layOut() {
        if (!this.canvas.width)
            return;
        const room = this.area.getBoundingClientRect();
        const {width, height} = this.#shownSize(room);
        /** @type {(space: number, length: number, centre: number) => number} */
        const offset = (space, length, centre) => {
            const exact = length <= space
                ? (space - length) / 2 : clamp(space / 2 - centre * length, space - length, 0);
            return Math.round(exact * devicePixelRatio) / devicePixelRatio;
        };
        Object.assign(this.canvas.style, {
            width: `${width}px`,
            height: `${height}px`,
            left: `${offset(room.width, width, this.#centre.x)}px`,
            top: `${offset(room.height, height, this.#centre.y)}px`,
        });
        this.canvas.dispatchEvent(new Event("layout"));
    }
}
