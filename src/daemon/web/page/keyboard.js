// Sends keys by their place, each with the character that it types here. The host presses the key
// if it types the same there, and else types the character. Shortcuts have only their place, and so
// has every key while a game holds the mouse.

import {EVDEV} from "./keycodes.js";

/** @import {Message, Send} from "./protocol.js" */

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.platform);
const IS_WINDOWS = navigator.platform.startsWith("Win");
const MODIFIER = /^(Shift|Control|Alt|Meta)(Left|Right)$/;
// Nobody holds these in a game, and one too many does harm. So each repeat is sent by itself.
const COUNTED = /^(Backspace|Delete|Enter|NumpadEnter)$/;
// Characters in one `text`.
const TEXT_PARTS = /.{1,256}/gsu;
// NUL, and half of a pair of surrogates, which the host would take for a broken message.
const UNTYPABLE = /[\0\p{Surrogate}]/gu;
// The host lifts a key of which it has not heard for 250 ms.
const HOLD_MS = 60;
// How long a paste shortcut waits for the browser to come up with the clipboard.
const PASTE_MS = 250;
// Windows makes up a left Control just before AltGr.
const ALT_GRAPH_MS = 20;

/**
 * A layout without Latin letters has its shortcuts where the US one does.
 * @param {KeyboardEvent} event
 * @param {string} letter
 */
function isShortcut({key, code, ctrlKey, metaKey, altKey}, letter) {
    return !altKey && (IS_APPLE ? metaKey : ctrlKey)
        && (/^[a-z]$/i.test(key) ? key.toUpperCase() === letter : code === `Key${letter}`);
}

/** @param {KeyboardEvent} event */
const isPaste = event => isShortcut(event, "V") || event.key === "Insert" && event.shiftKey;

/**
 * What it types, or "". Other keys have names, and programs tell the keypad's digits from the rest.
 * @param {KeyboardEvent} event
 */
function textOf(event) {
    const isNamed = /^[A-Z][A-Za-z0-9]+$/.test(event.key);
    const isKeypad = event.code.startsWith("Numpad") && event.key !== ",";
    return isNamed || isKeypad ? "" : event.key;
}

export class Keyboard {
    #send;
    /** @type {Set<string>} */
    #held = new Set();
    /** @type {{code: string, since: number} | null} the key that can repeat */
    #last = null;
    #holdTimer = 0;
    /** @type {Message[] | null} what waits for the clipboard to go first */
    #delayed = null;
    #pasteTimer = 0;
    #controlTime = -Infinity;
    #hasAltGraph = false;
    #followsDeadKey = false;
    /** @type {boolean | null} whether the locks were last set for a game */
    #locksForGame = null;

    enabled = false;
    /** Whether keys that type a character are left to the target, as a phone's keyboard needs. */
    leavesText = false;

    /**
     * @param {Send} send
     * @param {HTMLElement} target a text field, which has the focus while keys are for the desktop.
     *     Dead keys and input methods are left to it
     * @param {(data: DataTransfer | null) => Promise<boolean>} pasted the shortcut's keys wait for
     *     it. If it gives false they are not sent, for they would paste something older
     */
    constructor(send, target, pasted) {
        this.#send = send;
        target.addEventListener("keydown", event => this.enabled && this.#down(event));
        target.addEventListener("keyup", event => this.enabled && this.#up(event));
        target.addEventListener("input", () => { this.#followsDeadKey = false; });
        target.addEventListener("paste", async event => {
            if (!this.#delayed) // from a menu, and so it is typed
                return;
            event.preventDefault();
            clearTimeout(this.#pasteTimer);
            if (!await pasted(event.clipboardData))
                this.#delayed?.shift();
            this.#sendDelayed();
        });
    }

    /**
     * @param {string} code a KeyboardEvent's
     * @param {boolean} down
     */
    set(code, down) {
        if (!EVDEV.has(code) || this.#held.has(code) === down)
            return;
        this.#held[down ? "add" : "delete"](code);
        this.#emit({type: "key", code: EVDEV.get(code), down});
        if (code === this.#last?.code)
            this.#forgetLast();
    }

    /**
     * @param {string} code
     * @param {string} [text]
     */
    tap(code, text) {
        this.#press(code, text);
        this.set(code, false);
    }

    /** @param {string} text */
    type(text) {
        this.#matchLocks(null);
        for (const part of text.replace(UNTYPABLE, "").match(TEXT_PARTS) ?? [])
            this.#emit({type: "text", text: part});
    }

    /** To go with `release`, which lets go of the keys on the host. */
    forget() {
        this.#sendDelayed();
        this.#forgetLast();
        this.#held.clear();
        this.#hasAltGraph = false;
        this.#locksForGame = null;
    }

    /** @param {Message} message */
    #emit(message) {
        if (this.#delayed)
            this.#delayed.push(message);
        else
            this.#send(message);
    }

    /**
     * @param {string} code
     * @param {string} [text]
     */
    #press(code, text = "") {
        if (!EVDEV.has(code) || [...text].length > 1) {
            this.type(text);
            return;
        }
        this.set(code, false);
        this.#forgetLast();
        this.#held.add(code);
        this.#emit({type: "press", code: EVDEV.get(code), text});
        this.#last = {code, since: performance.now()};
        this.#holdTimer = setInterval(() => this.#hold(false), HOLD_MS);
    }

    /** @param {boolean} repeat */
    #hold(repeat) {
        if (this.#last)
            this.#emit({type: "hold", code: EVDEV.get(this.#last.code), repeat,
                        held: Math.round(performance.now() - this.#last.since)});
    }

    #forgetLast() {
        clearInterval(this.#holdTimer);
        this.#last = null;
    }

    /** @param {KeyboardEvent} event */
    #down(event) {
        const isGame = Boolean(document.pointerLockElement);
        if (MODIFIER.test(event.code) || /^(AltGraph|(Caps|Num)Lock)$/.test(event.key))
            return this.#modifierDown(event, isGame);
        const text = isGame || !this.#isPlain(event) ? "" : textOf(event);
        if (!isGame && this.#isForTarget(event, text))
            return;
        this.#matchLocks(event);
        this.#setOption(event, !text);
        // Every browser gives the clipboard to a paste event, with no permission, provided that
        // the shortcut is left to it.
        if (isPaste(event) && !event.repeat)
            this.#delayKeys();
        else
            event.preventDefault();

        const code = event.code || event.key;
        if (IS_APPLE && isShortcut(event, "C") && !event.shiftKey && this.#held.has("ControlLeft"))
            this.#copy();
        // Apple's systems report no release of a key that is pressed with Command.
        else if (IS_APPLE && event.metaKey || isPaste(event) || !isGame && COUNTED.test(code))
            this.tap(code);
        else if (!event.repeat)
            this.#press(code, text);
        else if (code === this.#last?.code)
            this.#hold(true);
    }

    /**
     * Whether it is no shortcut. AltGr and a Mac's Option choose characters.
     * @param {KeyboardEvent} event
     */
    #isPlain(event) {
        const hasAltGraph =
            this.#hasAltGraph && !event.ctrlKey || event.getModifierState("AltGraph");
        return !event.metaKey
            && (IS_APPLE ? !event.ctrlKey : hasAltGraph || !event.ctrlKey && !event.altKey);
    }

    /**
     * @param {KeyboardEvent} event
     * @param {string} text
     */
    #isForTarget(event, text) {
        const followsDeadKey = this.#followsDeadKey;
        this.#followsDeadKey = event.key === "Dead" && this.#isPlain(event);
        // 229 is how browsers say that an input method has the key.
        return this.#followsDeadKey || event.isComposing || event.keyCode === 229
            || (text ? followsDeadKey || this.leavesText
                : this.leavesText && event.key === "Backspace" && this.#isPlain(event));
    }

    /**
     * Outside games, the keys that only choose characters stay here: the host's do other things.
     * @param {KeyboardEvent} event
     * @param {boolean} isGame
     */
    #modifierDown(event, isGame) {
        const {code, key} = event;
        event.preventDefault();
        this.#matchLocks(event);
        if (code === "ControlLeft" && !event.repeat)
            this.#controlTime = event.timeStamp;
        if (IS_WINDOWS && code === "AltRight" && event.timeStamp - this.#controlTime < ALT_GRAPH_MS)
            this.set("ControlLeft", false);
        const isMadeUp = IS_WINDOWS && code === "ControlLeft" && event.repeat
            && event.getModifierState("AltGraph");
        this.#hasAltGraph ||= key === "AltGraph";
        const choosesText = key === "AltGraph" || key === "CapsLock" || IS_APPLE && key === "Alt";
        // Apple's systems report Caps Lock as held for as long as its light is on.
        if (isGame && IS_APPLE && code === "CapsLock")
            this.tap(code);
        else if (!isMadeUp && (isGame || !choosesText))
            this.set(this.#placeOf(event), true);
    }

    /**
     * A Mac's Option is Alt only with a key that types nothing.
     * @param {KeyboardEvent} event
     * @param {boolean} isAlt
     */
    #setOption({altKey}, isAlt) {
        if (IS_APPLE && !document.pointerLockElement)
            this.set("AltLeft", altKey && isAlt);
    }

    /** Control+C would interrupt what runs in a terminal. */
    #copy() {
        this.set("ControlLeft", false);
        this.tap("Copy");
        this.set("ControlLeft", true);
    }

    /** @param {KeyboardEvent} event */
    #up(event) {
        event.preventDefault();
        if (IS_APPLE && event.code === "CapsLock" && document.pointerLockElement)
            return this.tap(event.code);
        this.set(this.#placeOf(event), false);
        this.#hasAltGraph &&= event.key !== "AltGraph" && event.code !== "AltRight";
        if (event.key === "Alt")
            this.#setOption(event, false);
        if (IS_APPLE && event.key === "Meta") {
            for (const code of this.#held)
                this.set(code, MODIFIER.test(code));
        }
    }

    /**
     * They may have been switched elsewhere. From here on their own keys keep them in step. Text
     * comes with its capitals, so for that the desktop's Caps Lock is off.
     * @param {KeyboardEvent | null} event
     */
    #matchLocks(event) {
        const isGame = Boolean(document.pointerLockElement);
        if (this.#locksForGame === isGame)
            return;
        this.#locksForGame = isGame;
        // A Mac's keypad has no lock.
        const locks = {CapsLock: isGame && event?.getModifierState("CapsLock"),
                       NumLock: IS_APPLE || !event || event.getModifierState("NumLock")};
        // Systems disagree on a lock's state while its own key is down.
        for (const [code, on] of Object.entries(locks)) {
            if (code !== event?.code || code === "CapsLock" && !isGame)
                this.#emit({type: "lock", code: EVDEV.get(code), down: Boolean(on)});
        }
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
        this.#pasteTimer = setTimeout(() => this.#sendDelayed(), PASTE_MS);
    }

    #sendDelayed() {
        const messages = this.#delayed ?? [];
        this.#delayed = null;
        clearTimeout(this.#pasteTimer);
        messages.forEach(message => this.#send(message));
    }
}
