// The mouse and the pen: position, buttons and wheel, and relative motion under pointer lock.

import {toast} from "./dom.js";

/** @import {Send} from "./protocol.js" */
/** @import {Point, Stage} from "./stage.js" */

// Bits of PointerEvent.buttons. Evdev counts its buttons in the same order.
export const BUTTON = {none: 0, left: 1, right: 2};
const FIRST_CODE = 272;
const BUTTON_COUNT = 5;
// 120ths of a notch for each unit of WheelEvent.deltaMode: pixels, lines and pages.
const WHEEL_UNITS = [1.2, 40, 120];
const NOTCH = 120;
// Desktops scroll by ten of their units for a touchpad's notch.
const WHEEL_PER_PIXEL = NOTCH / 10;
// Applications wait to hear that the fingers have left a touchpad, and browsers do not say.
const SCROLL_ENDS_MS = 200;

/**
 * Systems scroll by different amounts for a notch, but agree on the older wheelDelta.
 * @param {number} delta
 * @param {number} mode
 * @param {number | undefined} wheelDelta
 */
function wheelAmount(delta, mode, wheelDelta) {
    // A touchpad's wheelDelta is three times its pixels, and a whole notch only by chance.
    const isWheel = wheelDelta && wheelDelta % NOTCH === 0 && wheelDelta !== -3 * delta;
    return isWheel ? -wheelDelta : delta * WHEEL_UNITS[mode];
}

export class Pointer {
    #send;
    #stage;
    #buttons = BUTTON.none;
    #unscrolled = {x: 0, y: 0};
    #scrollTimer = 0;

    enabled = false;

    /**
     * @param {Send} send
     * @param {Stage} stage
     */
    constructor(send, stage) {
        this.#send = send;
        this.#stage = stage;
        const {area} = stage;
        for (const type of /** @type {const} */ (["down", "move", "up", "cancel"]))
            area.addEventListener(`pointer${type}`, event => this.#changed(event));
        area.addEventListener("wheel", event => this.#wheel(event), {passive: false});
        // The browser's own menu, middle-click paste, and back and forward.
        for (const type of ["contextmenu", "mousedown", "mouseup", "auxclick"])
            area.addEventListener(type, event => this.enabled && event.preventDefault());
    }

    get #isLocked() {
        return document.pointerLockElement === this.#stage.area;
    }

    /** Needs a gesture. */
    async lock() {
        const {area} = this.#stage;
        try {
            // The desktop applies no acceleration and games want none, but not every system can.
            await area.requestPointerLock({unadjustedMovement: true})
                ?.catch(() => area.requestPointerLock());
        } catch {
            toast("The browser would not capture the mouse. Try again in a moment.");
        }
    }

    /** @param {Point} point in the window */
    moveTo(point) {
        this.#send({type: "pointer", ...this.#stage.locate(point)});
    }

    /** @param {number} buttons the bits of those that are down */
    setButtons(buttons) {
        for (let bit = 0; bit < BUTTON_COUNT; bit++) {
            const down = Boolean(buttons >> bit & 1);
            if (down !== Boolean(this.#buttons >> bit & 1))
                this.#send({type: "button", code: FIRST_CODE + bit, down});
        }
        this.#buttons = buttons;
    }

    /**
     * Moves what is under the pointer by so many CSS pixels, as fingers do.
     * @param {Point} by
     */
    slide({x, y}) {
        const units = -WHEEL_PER_PIXEL / (this.#stage.magnification * this.#stage.desktopScale);
        this.#scroll(x * units, y * units, true);
    }

    /**
     * In 120ths of a notch. Fractions add up.
     * @param {number} x
     * @param {number} y
     * @param {boolean} isSmooth the host would take whole notches for a wheel's
     */
    #scroll(x, y, isSmooth) {
        const total = {x: this.#unscrolled.x + x, y: this.#unscrolled.y + y};
        let dx = Math.trunc(total.x), dy = Math.trunc(total.y);
        if (isSmooth && dx % NOTCH === 0 && dy % NOTCH === 0)
            [dx, dy] = [dx - Math.sign(dx), dy - Math.sign(dy)];
        this.#unscrolled = {x: total.x - dx, y: total.y - dy};
        if (dx || dy)
            this.#send({type: "wheel", dx, dy});
        if (dx % NOTCH || dy % NOTCH) {
            clearTimeout(this.#scrollTimer);
            this.#scrollTimer =
                setTimeout(() => this.#send({type: "wheel", dx: 0, dy: 0}), SCROLL_ENDS_MS);
        }
    }

    /** To go with `release`, which lets go of the buttons on the host. */
    forget() {
        this.#buttons = BUTTON.none;
    }

    /** @param {PointerEvent} event */
    #changed(event) {
        if (!this.enabled || event.pointerType === "touch")
            return;
        if (event.type === "pointerdown") {
            this.#stage.canvas.focus();
            // A drag goes on over the toolbar and beyond the window.
            if (!this.#isLocked)
                this.#stage.area.setPointerCapture(event.pointerId);
        }
        if (this.#isLocked) {
            if (event.movementX || event.movementY)
                this.#send({type: "motion", dx: event.movementX, dy: event.movementY});
        } else if (event.type !== "pointercancel") {
            this.moveTo(event);
        }
        // A second button comes as a move. A drag that began elsewhere presses nothing.
        if (event.type === "pointerdown" || this.#buttons)
            this.setButtons(event.buttons);
    }

    /** @param {WheelEvent & {wheelDeltaX?: number, wheelDeltaY?: number}} event */
    #wheel(event) {
        if (!this.enabled)
            return;
        event.preventDefault();
        // Another viewer may have moved the pointer away.
        if (!this.#isLocked)
            this.moveTo(event);
        this.#scroll(wheelAmount(event.deltaX, event.deltaMode, event.wheelDeltaX),
                     wheelAmount(event.deltaY, event.deltaMode, event.wheelDeltaY), false);
    }
}
