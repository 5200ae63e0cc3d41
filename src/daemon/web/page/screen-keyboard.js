// Opens a phone's own keyboard, with a row of the keys that it lacks.

import {element, isPressed, neverTakeFocus, setPressed} from "./dom.js";

/** @import {Keyboard} from "./keyboard.js" */
/** @import {TextField} from "./text-field.js" */

export class ScreenKeyboard {
    #keyboard;
    #field;
    #button = element("keyboard");
    #row = element("key-row");

    /**
     * @param {Keyboard} keyboard
     * @param {TextField} field
     */
    constructor(keyboard, field) {
        this.#keyboard = keyboard;
        this.#field = field;
        this.#setInputMode();
        neverTakeFocus(this.#row);
        this.#button.addEventListener("click", () => this.#show(!this.isOpen));
        field.element.addEventListener("blur", () => this.#show(false));
        field.element.addEventListener("input", () => this.#releaseModifiers());
        field.element.addEventListener("keyup", () => this.#releaseModifiers());
        for (const key of this.#row.querySelectorAll("button"))
            key.addEventListener("click", () => this.#pressed(key));
    }

    get isOpen() {
        return !this.#row.hidden;
    }

    /** @param {boolean} enabled */
    set enabled(enabled) {
        this.#button.hidden = !enabled || !navigator.maxTouchPoints;
        if (!enabled)
            this.#show(false);
    }

    /** A touch screen's keyboard comes up only when it is asked for. */
    #setInputMode() {
        const isTouch = matchMedia("(pointer: coarse)").matches;
        this.#field.element.inputMode = isTouch && !this.isOpen ? "none" : "text";
    }

    /** @param {boolean} open */
    #show(open) {
        const field = this.#field.element;
        if (open === this.isOpen)
            return;
        // Phones look at the input mode only as the focus comes.
        const takesFocus = open || document.activeElement === field && document.hasFocus();
        this.#row.hidden = true;
        if (takesFocus)
            field.blur();
        this.#row.hidden = !open;
        this.#keyboard.leavesText = open;
        setPressed(this.#button, open);
        this.#releaseModifiers();
        this.#setInputMode();
        if (takesFocus)
            field.focus();
    }

    /**
     * A modifier stays down for the next key.
     * @param {HTMLButtonElement} key
     */
    #pressed(key) {
        if (key.hasAttribute("aria-pressed")) {
            this.#setModifier(key, !isPressed(key));
            return;
        }
        this.#keyboard.tap(key.dataset.code ?? "");
        this.#releaseModifiers();
        this.#field.reset();
    }

    /**
     * @param {HTMLButtonElement} key
     * @param {boolean} down
     */
    #setModifier(key, down) {
        setPressed(key, down);
        this.#keyboard.set(key.dataset.code ?? "", down);
    }

    #releaseModifiers() {
        for (const key of [...this.#row.querySelectorAll("button")].filter(isPressed))
            this.#setModifier(key, false);
    }
}
