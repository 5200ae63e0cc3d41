// Passes this device's gamepads on as Xbox pads, and lets games rumble them.

import {toast} from "./dom.js";
import {on, onDisconnected, onShown, send} from "./messages.js";

/** @typedef {{code: number, low: number, high: number}} Rumble */

const GAMEPADS_MAX = 16;
// Browsers have no event for a button, and read a pad about this often themselves.
const POLL_MS = 4;
// The host lets go of all that a viewer holds when the focus goes or the link stalls.
const REPEAT_MS = 250;
// A motor stops by itself after this, so it is started again halfway.
const RUMBLE_MS = 1000;
// XInput's bit for each button of the standard mapping. The triggers have none.
const BITS = [12, 13, 14, 15, 8, 9, null, null, 5, 4, 6, 7, 0, 1, 2, 3, 10];
const AT_REST = {buttons: 0, triggers: [0, 0], sticks: [0, 0, 0, 0]};

/** @param {Gamepad} pad */
function stateOf({buttons, axes}) {
    const bits = BITS.map((bit, index) => bit !== null && buttons[index]?.pressed ? 1 << bit : 0);
    return {
        buttons: bits.reduce((all, bit) => all | bit),
        triggers: [6, 7].map(index => Math.round((buttons[index]?.value ?? 0) * 255)),
        // A browser's sticks count downwards.
        sticks: [1, -1, 1, -1].map((sign, index) => Math.round(sign * (axes[index] ?? 0) * 32767)),
    };
}

export class Gamepads {
    /** @type {Map<number, {state: string, time: number}>} as the host was last told */
    #told = new Map();
    /** @type {Map<number, Rumble & {time: number}>} those that run */
    #rumbles = new Map();
    #enabled = false;
    #timer = 0;

    constructor() {
        addEventListener("gamepadconnected", ({gamepad}) => {
            if (this.#enabled && gamepad.mapping !== "standard")
                toast("This browser does not know that gamepad's buttons");
            this.#poll();
        });
        document.addEventListener("visibilitychange", () => this.#poll());
        onShown(state => {
            this.#enabled = Boolean(state?.input);
            this.#poll();
        });
        onDisconnected(() => {
            this.#told.clear();
            for (const code of this.#rumbles.keys())
                this.#rumble({code, low: 0, high: 0});
        });
        on("rumble", rumble => this.#rumble(rumble));
    }

    #poll() {
        clearTimeout(this.#timer);
        const all = this.#enabled ? navigator.getGamepads?.() ?? [] : [];
        const now = performance.now();
        for (let code = 0; this.#enabled && code < GAMEPADS_MAX; code++) {
            const pad = all[code];
            if (pad?.connected && pad.mapping === "standard")
                this.#tell(code, document.hidden ? AT_REST : stateOf(pad), now);
            else if (this.#told.delete(code))
                this.#unplug(code);
        }
        for (const rumble of this.#rumbles.values()) {
            if (this.#enabled && now - rumble.time > RUMBLE_MS / 2)
                this.#rumble(rumble);
        }
        if (this.#enabled && this.#told.size && !document.hidden)
            this.#timer = setTimeout(() => this.#poll(), POLL_MS);
    }

    /**
     * @param {number} code
     * @param {typeof AT_REST} fields
     * @param {number} now
     */
    #tell(code, fields, now) {
        const state = JSON.stringify(fields), last = this.#told.get(code);
        const isHeld = state !== JSON.stringify(AT_REST);
        if (last?.state === state && !(isHeld && now - last.time > REPEAT_MS))
            return;
        this.#told.set(code, {state, time: now});
        send({type: "gamepad", code, down: true, ...fields});
    }

    /** @param {number} code */
    #unplug(code) {
        this.#rumbles.delete(code);
        send({type: "gamepad", code, down: false});
    }

    /** @param {Rumble} rumble */
    #rumble({code, low, high}) {
        const motors = navigator.getGamepads?.()[code]?.vibrationActuator;
        if (low || high)
            this.#rumbles.set(code, {code, low, high, time: performance.now()});
        else
            this.#rumbles.delete(code);
        const strength = {strongMagnitude: low / 65535, weakMagnitude: high / 65535};
        const done = low || high
            ? motors?.playEffect("dual-rumble", {duration: RUMBLE_MS, ...strength})
            : motors?.reset();
        // A hidden page may not rumble, and some pads cannot.
        done?.catch(() => this.#rumbles.delete(code));
    }
}
