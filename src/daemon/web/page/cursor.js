// The desktop's pointer, where the host leaves it out of the picture. The browser's own takes its
// shape, and so moves with no delay. Where something else has moved it, an image shows it there.

import {create, element} from "./dom.js";
import {on, onDisconnected} from "./messages.js";
import {KIND} from "./protocol.js";

/** @import {Point, Stage} from "./stage.js" */

/** @typedef {Point & {visible: boolean, width: number, height: number}} Place on a monitor */
/** @typedef {{url: string, width: number, height: number, hotspot: Point}} Shape */

const SHAPE_HEADER = 12;
// Browsers ignore a larger cursor, in CSS pixels.
const MOST_SIDE = 128;
// Until the mouse has rested for this long, the host's place may only be behind.
const ECHO_MS = 700;
const SAME_PLACE_PIXELS = 4;

/**
 * @param {ArrayBuffer} buffer
 * @returns {Shape}
 */
function readShape(buffer) {
    const view = new DataView(buffer);
    const [width, height, x, y] = [4, 6, 8, 10].map(offset => view.getInt16(offset, true));
    const pixels = new Uint8ClampedArray(buffer, SHAPE_HEADER);
    // They come premultiplied.
    for (let index = 0; index < pixels.length; index += 4) {
        for (let channel = 0; channel < 3; channel++)
            pixels[index + channel] *= 255 / pixels[index + 3];
    }
    const canvas = create("canvas", {width, height});
    canvas.getContext("2d")?.putImageData(new ImageData(pixels, width, height), 0, 0);
    return {url: canvas.toDataURL(), width, height, hotspot: {x, y}};
}

export class Cursor {
    #stage;
    #image = element("cursor", HTMLImageElement);
    /** @type {Shape | null} */
    #shape = null;
    /** @type {Place | null} null while the pointer is in the picture */
    #place = null;
    /** @type {Point | null} in the window, while it is over the stage */
    #mouse = null;
    #restTimer = 0;
    #isTouched = !matchMedia("(pointer: fine)").matches;

    /**
     * @param {Stage} stage
     * @param {() => void} changed `canDraw` may be another now
     */
    constructor(stage, changed) {
        this.#stage = stage;
        on(KIND.cursor, message => {
            this.#shape = readShape(message);
            this.#image.src = this.#shape.url;
            this.#draw();
        });
        on("cursor", place => this.#setPlace(place.width ? place : null));
        onDisconnected(() => this.#setPlace(null));
        stage.canvas.addEventListener("layout", () => this.#draw());
        stage.area.addEventListener("pointerleave", () => this.#follow(null));
        for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
            stage.area.addEventListener(type, ({x, y, pointerType}) => {
                this.#follow({x, y});
                if (this.#isTouched !== (pointerType === "touch")) {
                    this.#isTouched = !this.#isTouched;
                    changed();
                }
            });
        }
        document.addEventListener("pointerlockchange", changed);
    }

    /** Neither fingers nor a captured mouse have a cursor in the browser. */
    get canDraw() {
        return !this.#isTouched && !document.pointerLockElement;
    }

    /** @param {Place | null} place */
    #setPlace(place) {
        this.#place = place;
        this.#draw();
    }

    /** @param {Point | null} mouse */
    #follow(mouse) {
        this.#mouse = mouse;
        this.#image.hidden = true;
        clearTimeout(this.#restTimer);
        this.#restTimer = setTimeout(() => {
            this.#restTimer = 0;
            this.#draw();
        }, ECHO_MS);
    }

    #draw() {
        const shape = this.#shape, place = this.#place, {area, canvas} = this.#stage;
        this.#image.hidden = true;
        if (!place?.visible || !shape || !canvas.width) {
            area.style.cursor = place && !place.visible ? "none" : "";
            return;
        }
        // The monitor is in the middle of the picture, which may have bars around it.
        const box = canvas.getBoundingClientRect();
        const scale = Math.min(box.width / place.width, box.height / place.height);
        this.#shapeMouse(shape, Math.min(scale, MOST_SIDE / Math.max(shape.width, shape.height)));
        const x = box.left + box.width / 2 + (place.x - place.width / 2) * scale;
        const y = box.top + box.height / 2 + (place.y - place.height / 2) * scale;
        const away = this.#mouse ? Math.hypot(x - this.#mouse.x, y - this.#mouse.y) : Infinity;
        this.#image.hidden = Boolean(this.#restTimer) || away <= SAME_PLACE_PIXELS;
        this.#image.style.width = `${shape.width * scale}px`;
        this.#image.style.translate =
            `${x - shape.hotspot.x * scale}px ${y - shape.hotspot.y * scale}px`;
    }

    /**
     * @param {Shape} shape
     * @param {number} scale CSS pixels for each of its own
     */
    #shapeMouse({url, hotspot}, scale) {
        const [x, y] = [hotspot.x, hotspot.y].map(length => Math.floor(length * scale));
        this.#stage.area.style.cursor = `image-set(url("${url}") ${1 / scale}x) ${x} ${y}, default`;
    }
}
