// Fingers as a pointer. A tap clicks, a long press is a right click, and one finger drags. Two
// fingers scroll, or pinch to magnify the picture. While some of that is out of sight, one finger
// moves it, and drags only after a long press; two move it to its edge, and then scroll.

import {BUTTON} from "./pointer.js";

/** @import {Pointer} from "./pointer.js" */
/** @import {Point, Stage} from "./stage.js" */

const LONG_PRESS_MS = 500;
// CSS pixels by which fingers must move to mean it.
const SLOP = {drag: 8, scroll: 16, pinch: 32};
// A second tap this near and soon lands on the first, or the desktop would see no double click.
const DOUBLE_TAP = {pixels: 24, ms: 400};

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

export class Touch {
    #pointer;
    #stage;
    /** @type {Map<number, Point>} */
    #fingers = new Map();
    /** @type {"tap" | "drag" | "pan" | "pair" | "scroll" | "pinch" | "over"} */
    #gesture = "over";
    // Where the fingers were when the gesture began or last had an effect.
    #last = {x: 0, y: 0, spread: 0};
    #lastTap = {x: 0, y: 0, time: -Infinity};
    #downTime = 0;
    #hasScrolled = false;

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
    #move({pointerId, x, y, timeStamp}) {
        if (!this.#fingers.has(pointerId))
            return;
        this.#fingers.set(pointerId, {x, y});
        const now = this.#grip(), last = this.#last;
        const by = {x: now.x - last.x, y: now.y - last.y};
        this.#recognise(now, timeStamp);
        switch (this.#gesture) {
        case "drag":
            this.#pointer.moveTo(now);
            break;
        case "pan":
            this.#stage.pan(by);
            break;
        case "scroll":
            this.#scroll(by, now);
            break;
        case "pinch":
            this.#stage.pinch(now.spread / last.spread || 1, last, now);
            break;
        default:
            return;
        }
        this.#last = now;
    }

    /**
     * @param {Point} by
     * @param {Point} to
     */
    #scroll(by, to) {
        const rest = this.#stage.pan(by);
        // Fingers that move the picture one way also stray a little the other.
        if (Math.hypot(rest.x, rest.y) <= distance(rest, by))
            return;
        // The pointer stays put, so that what scrolls is what the fingers began on.
        if (!this.#hasScrolled)
            this.#pointer.moveTo({x: to.x - rest.x, y: to.y - rest.y});
        this.#hasScrolled = true;
        this.#pointer.slide(rest);
    }

    /**
     * @param {Point & {spread: number}} now
     * @param {number} time
     */
    #recognise(now, time) {
        const moved = distance(now, this.#last);
        const stretched = Math.abs(now.spread - this.#last.spread);
        const pans = this.#stage.overflows && time - this.#downTime <= LONG_PRESS_MS;
        if (this.#gesture === "tap" && moved > SLOP.drag && pans) {
            this.#gesture = "pan";
        } else if (this.#gesture === "tap" && moved > SLOP.drag) {
            this.#gesture = "drag";
            this.#pointer.moveTo(this.#last);
            this.#pointer.setButtons(BUTTON.left);
        } else if (this.#gesture === "pair" && stretched > SLOP.pinch) {
            this.#gesture = "pinch";
        } else if (this.#gesture === "pair" && moved > SLOP.scroll) {
            this.#gesture = "scroll";
            this.#hasScrolled = false;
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
