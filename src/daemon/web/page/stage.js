// The canvas: draws frames, fits them into the window, and knows how much room there is.

import {element} from "./dom.js";

/** @typedef {{x: number, y: number}} Point */

// A phone's third pixel costs more to encode than it shows.
const MOST_SCALE = 2;
// Mutter does not scale a monitor that would be left with less. A small dense screen asks for this
// much and shrinks it a little, rather than get text of half the size.
const LEAST_SCALED_AREA = 800 * 480;
// The host rounds sizes down. A picture that is this close to the room is not stretched, which
// would blur its text.
const SLACK_PIXELS = 16;
const MOST_ZOOM = 6;
const SETTLE_MS = 200;

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Stage {
    area = element("stage");
    canvas = element("picture", HTMLCanvasElement);
    // `desynchronized` lets a frame reach the screen without waiting for the page's next paint.
    #context = /** @type {CanvasRenderingContext2D} */ (
        this.canvas.getContext("2d", {alpha: false, desynchronized: true}));
    #zoom = 1;
    // The point of the picture, from 0 to 1, that is in the middle of the room.
    #centre = {x: 0.5, y: 0.5};

    /** @param {() => void} roomChanged called once the size has settled */
    constructor(roomChanged) {
        let timer = 0;
        const changed = () => {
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

    /** The fields of `resize`. */
    room() {
        const {width, height} = this.area.getBoundingClientRect();
        const scale = Math.min(devicePixelRatio, MOST_SCALE);
        const growth = Math.sqrt(LEAST_SCALED_AREA / Math.max(1, width * height));
        /** @param {number} length */
        const pixels = length => Math.max(1, scale === MOST_SCALE && growth > 1
            ? Math.ceil(length * growth) * scale : Math.round(length * scale));
        return {width: pixels(width), height: pixels(height), scale};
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

    /** @param {DOMRect} room */
    #shownSize(room) {
        const {width, height} = this.canvas;
        const fit = Math.min(room.width / width, room.height / height);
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
    }
}
