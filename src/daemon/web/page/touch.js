// Fingers as a pointer. A tap clicks, a long press is a right click, and one finger drags. Two
// fingers scroll, or pinch to magnify the picture and move it about.

import {BUTTON} from "./pointer.js";

/** @import {Pointer} from "./pointer.js" */
/** @import {Point, Stage} from "./stage.js" */

const LONG_PRESS_MS = 500;
// CSS pixels by which fingers must move to mean it.
const SLOP = {drag: 8, scroll: 16, pinch: 32};
// A second tap this near and soon lands on the first, or the desktop would see no double click.
const DOUBLE_TAP = {pixels: 24, ms: 400};
const WHEEL_PER_PIXEL = 3;

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

export class Touch {
    #pointer;
    #stage;
    /** @type {Map<number, Point>} */
    #fingers = new Map();
    /** @type {"tap" | "drag" | "pair" | "scroll" | "pinch" | "over"} */
    #gesture = "over";
    // Where the fingers were when the gesture began or last had an effect.
    #last = {x: 0, y: 0, spread: 0};
    #lastTap = {x: 0, y: 0, time: -Infinity};
    #downTime = 0;

    /**
     * @param {Pointer} pointer
     * @param {Stage} stage
     */
    constructor(pointer, stage) {
        this.#pointer = pointer;
        this.#stage = stage;
        stage.area.addEventListener("pointerdown", event => {
            if (event.pointerType === "touch" && pointer.enabled)
                this.#down(event);
        });
        stage.area.addEventListener("pointermove", event => this.#move(event));
        stage.area.addEventListener("pointerup", event => this.#up(event));
        stage.area.addEventListener("pointercancel", event => this.#up(event));
    }

    /** The middle of the first two fingers, and how far apart they are. */
    #grip() {
        const [a, b = a] = this.#fingers.values();
        return {x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: distance(a, b)};
    }

    /** @param {PointerEvent} event */
    #down({pointerId, x, y, timeStamp}) {
        this.#fingers.set(pointerId, {x, y});
        this.#end();
        this.#last = this.#grip();
        this.#downTime = timeStamp;
        if (this.#fingers.size <= 2)
            this.#gesture = this.#fingers.size === 1 ? "tap" : "pair";
    }

    /** @param {PointerEvent} event */
    #move({pointerId, x, y}) {
        if (!this.#fingers.has(pointerId))
            return;
        this.#fingers.set(pointerId, {x, y});
        const now = this.#grip(), last = this.#last;
        this.#recognise(now);
        switch (this.#gesture) {
        case "drag":
            this.#pointer.moveTo(now);
            break;
        case "scroll":
            this.#pointer.scroll((last.x - now.x) * WHEEL_PER_PIXEL,
                                 (last.y - now.y) * WHEEL_PER_PIXEL);
            break;
        case "pinch":
            this.#stage.pinch(now.spread / last.spread || 1, last, now);
            break;
        default:
            return;
        }
        this.#last = now;
    }

    /** @param {Point & {spread: number}} now */
    #recognise(now) {
        const moved = distance(now, this.#last);
        const stretched = Math.abs(now.spread - this.#last.spread);
        if (this.#gesture === "tap" && moved > SLOP.drag) {
            this.#gesture = "drag";
            this.#pointer.moveTo(this.#last);
            this.#pointer.setButtons(BUTTON.left);
        } else if (this.#gesture === "pair" && stretched > SLOP.pinch) {
            this.#gesture = "pinch";
        } else if (this.#gesture === "pair" && moved > SLOP.scroll) {
            this.#gesture = "scroll";
            this.#pointer.moveTo(this.#last);
        }
    }

    /** @param {PointerEvent} event */
    #up({pointerId, type, timeStamp: time}) {
        if (!this.#fingers.delete(pointerId))
            return;
        if (this.#gesture === "tap" && type === "pointerup") {
            const isDouble = time - this.#lastTap.time < DOUBLE_TAP.ms
                && distance(this.#last, this.#lastTap) < DOUBLE_TAP.pixels;
            this.#lastTap = {...isDouble ? this.#lastTap : this.#last, time};
            this.#pointer.moveTo(this.#lastTap);
            const isLong = time - this.#downTime > LONG_PRESS_MS;
            this.#pointer.setButtons(isLong ? BUTTON.right : BUTTON.left);
        }
        this.#end();
    }

    #end() {
        this.#gesture = "over";
        this.#pointer.setButtons(BUTTON.none);
    }
}
