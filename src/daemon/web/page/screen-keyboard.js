// A phone's own keyboard, and a row of the keys that it lacks. Such a keyboard edits text and has
// no key places, so the changes to a hidden field are typed as keysyms.

import {element, isPressed, neverTakeFocus, setPressed} from "./dom.js";
import {keysym} from "./keycodes.js";

/** @import {Keyboard} from "./keyboard.js" */
/** @import {Send} from "./protocol.js" */

// Backspace in an empty field would change nothing, and so go unseen.
const PADDING = " ".repeat(8);
// Longer text is a paste. Typing it could pass the host's limit on messages.
const MOST_TYPED = 500;
const NOT_TEXT = /^(Escape|Tab|Arrow.*|Home|End|Page.*|Delete|F\d+)$/;

export class ScreenKeyboard {
    #send;
    #keyboard;
    #pasted;
    #button = element("keyboard");
    #row = element("key-row");
    #field = element("typing", HTMLTextAreaElement);
    #before = PADDING;

    /**
     * @param {Send} send
     * @param {Keyboard} keyboard
     * @param {(text: string) => void} pasted takes text that is too long to type
     */
    constructor(send, keyboard, pasted) {
        this.#send = send;
        this.#keyboard = keyboard;
        this.#pasted = pasted;
        neverTakeFocus(this.#row);
        this.#button.addEventListener("click", () => this.#show(!this.isOpen));
        this.#field.addEventListener("blur", () => this.#show(false));
        this.#field.addEventListener("input",
                                     event => this.#edited(/** @type {InputEvent} */ (event)));
        this.#field.addEventListener("keydown", event => {
            if (NOT_TEXT.test(event.key)) {
                event.preventDefault();
                this.#tap(event.key);
            }
        });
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

    /** @param {boolean} open */
    #show(open) {
        if (open === this.isOpen)
            return;
        this.#row.hidden = !open;
        setPressed(this.#button, open);
        this.#releaseModifiers();
        if (open) {
            this.#field.focus();
            this.#keyboard.setLock("CapsLock", false);
            this.#resetField();
        } else if (document.activeElement === this.#field) {
            element("picture").focus();
        }
    }

    #resetField() {
        this.#field.value = this.#before = PADDING;
    }

    /**
     * Rubs out what differs and types it anew, which also covers autocorrection.
     * @param {InputEvent} event
     */
    #edited({isComposing}) {
        const before = [...this.#before], after = [...this.#field.value];
        let same = 0;
        while (same < before.length && before[same] === after[same])
            same++;
        const typed = [..."\b".repeat(before.length - same), ...after.slice(same)];
        if (typed.length > MOST_TYPED)
            this.#pasted(after.slice(same).join(""));
        else
            typed.forEach(character => this.#type(character));
        this.#before = this.#field.value;
        // A word stays until it ends: the keyboard may yet correct it.
        if (!isComposing && (!/\S$/.test(this.#before) || typed.length > MOST_TYPED))
            this.#resetField();
    }

    /** @param {string} character */
    #type(character) {
        for (const down of [true, false])
            this.#send({type: "keysym", code: keysym(character), down});
        this.#releaseModifiers();
    }

    /** @param {string} code */
    #tap(code) {
        this.#keyboard.tap(code);
        this.#releaseModifiers();
        this.#resetField();
    }

    /**
     * A modifier stays down for the next key.
     * @param {HTMLButtonElement} key
     */
    #pressed(key) {
        if (key.hasAttribute("aria-pressed"))
            this.#setModifier(key, !isPressed(key));
        else
            this.#tap(key.dataset.code ?? "");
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
