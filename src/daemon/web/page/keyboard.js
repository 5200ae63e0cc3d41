// Sends keys by their place on the keyboard. The desktop's layout gives them their meaning.

import {EVDEV} from "./keycodes.js";

/** @import {Send} from "./protocol.js" */

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.platform);
const IS_WINDOWS = navigator.platform.startsWith("Win");
const MODIFIER = /^(Shift|Control|Alt|Meta)(Left|Right)$/;
const LOCKS = ["CapsLock", "NumLock"];
// How long a paste shortcut waits for the browser to come up with the text.
const PASTE_MS = 250;
// Windows makes up a left Control just before AltGr.
const ALT_GRAPH_MS = 20;

/** @param {KeyboardEvent} event */
function isPaste({key, code, ctrlKey, metaKey, shiftKey, altKey}) {
    // A layout without Latin letters has its shortcuts where the US one does.
    const isV = /^[a-z]$/i.test(key) ? key.toLowerCase() === "v" : code === "KeyV";
    return !altKey && (isV ? (IS_APPLE ? metaKey : ctrlKey) : key === "Insert" && shiftKey);
}

export class Keyboard {
    #send;
    #target;
    /** @type {Set<string>} */
    #held = new Set();
    /** @type {[string, boolean][] | null} keys that wait for the clipboard to go first */
    #delayed = null;
    #pasteTimer = 0;
    #controlTime = -Infinity;
    #locksMatch = false;

    enabled = false;

    /**
     * @param {Send} send
     * @param {HTMLElement} target has the focus while keys are for the desktop
     * @param {(text: string) => boolean} pasted called before the shortcut's keys are sent. If it
     *     returns false they are not, for they would paste some older text
     */
    constructor(send, target, pasted) {
        this.#send = send;
        this.#target = target;
        target.addEventListener("keydown", event => this.enabled && this.#down(event));
        target.addEventListener("keyup", event => this.enabled && this.#up(event));
        // Browsers differ in where they send this.
        document.addEventListener("paste", event => {
            if (document.activeElement !== target)
                return;
            event.preventDefault();
            if (!pasted(event.clipboardData?.getData("text/plain") ?? ""))
                this.#delayed &&= this.#delayed.filter(([, down]) => !down);
            this.#sendDelayed();
        });
    }

    /**
     * @param {string} code a KeyboardEvent's
     * @param {boolean} down
     */
    set(code, down) {
        if (this.#delayed) {
            this.#delayed.push([code, down]);
        } else if (EVDEV.has(code) && this.#held.has(code) !== down) {
            this.#held[down ? "add" : "delete"](code);
            this.#send({type: "key", code: EVDEV.get(code), down});
        }
    }

    /** @param {string} code */
    tap(code) {
        this.set(code, true);
        this.set(code, false);
    }

    /**
     * @param {string} code one of LOCKS
     * @param {boolean} on
     */
    setLock(code, on) {
        this.#send({type: "lock", code: EVDEV.get(code), down: on});
    }

    /** To go with `release`, which lets go of the keys on the host. */
    forget() {
        this.#sendDelayed();
        this.#held.clear();
        this.#locksMatch = false;
    }

    /** @param {KeyboardEvent} event */
    #down(event) {
        if (!this.#locksMatch)
            this.#matchLocks(event);
        // Every browser gives the clipboard to a paste event, with no permission, provided that
        // the shortcut is left to it.
        if (isPaste(event) && !event.repeat)
            this.#delayKeys();
        else
            event.preventDefault();
        // A modifier that was down before the focus came is first heard of as it repeats.
        if (event.repeat && !MODIFIER.test(event.code))
            return;

        if (event.code === "ControlLeft" && !event.repeat)
            this.#controlTime = event.timeStamp;
        const isMadeUp = IS_WINDOWS && event.code === "ControlLeft" && this.#held.has("AltRight");
        if (IS_WINDOWS && event.code === "AltRight"
            && event.timeStamp - this.#controlTime < ALT_GRAPH_MS)
            this.set("ControlLeft", false);

        // Apple's systems report no release of a key that is pressed with Command.
        if (IS_APPLE && (event.code === "CapsLock" || event.metaKey && !MODIFIER.test(event.code)))
            this.tap(event.code);
        else if (!isMadeUp)
            this.set(this.#placeOf(event), true);
    }

    /** @param {KeyboardEvent} event */
    #up(event) {
        event.preventDefault();
        // They report Caps Lock as held for as long as its light is on.
        if (IS_APPLE && event.code === "CapsLock")
            return this.tap(event.code);
        this.set(this.#placeOf(event), false);
        if (IS_APPLE && event.key === "Meta") {
            for (const code of this.#held)
                this.set(code, MODIFIER.test(code));
        }
    }

    /**
     * They may have been switched elsewhere. From here on their own keys keep them in step.
     * @param {KeyboardEvent} event
     */
    #matchLocks(event) {
        this.#locksMatch = true;
        // Systems disagree on a lock's state while its own key is down. A Mac's keypad has no lock.
        for (const code of LOCKS.filter(lock => lock !== event.code))
            this.setLock(code, event.getModifierState(code) || IS_APPLE && code === "NumLock");
    }

    /**
     * The left Command key is Control, so that the shortcuts that Mac users know work. The right
     * one stays Super.
     * @param {KeyboardEvent} event
     */
    #placeOf({code}) {
        return IS_APPLE && code === "MetaLeft" ? "ControlLeft" : code;
    }

    #delayKeys() {
        this.#sendDelayed();
        this.#delayed = [];
        // Firefox pastes only into what can be edited. It must not stay so, or an input method
        // would take the keys.
        this.#target.contentEditable = "true";
        this.#pasteTimer = setTimeout(() => this.#sendDelayed(), PASTE_MS);
    }

    #sendDelayed() {
        const keys = this.#delayed ?? [];
        this.#delayed = null;
        this.#target.contentEditable = "inherit";
        clearTimeout(this.#pasteTimer);
        for (const [code, down] of keys)
            this.set(code, down);
    }
}
