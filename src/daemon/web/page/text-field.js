// The hidden field that has the focus in the picture's place. Dead keys, input methods and a
// phone's keyboard edit text and have no key places, so the changes to it are typed.

import {element} from "./dom.js";

/** @import {Keyboard} from "./keyboard.js" */

// Backspace in an empty field would change nothing, and so go unseen.
const PADDING = " ".repeat(8);
// Longer text is a paste.
const MOST_TYPED = 500;

/**
 * What Backspace rubs out at once, such as an emoji with its skin tone.
 * @param {string} text
 */
const graphemes = text => [...new Intl.Segmenter().segment(text)].map(({segment}) => segment);

export class TextField {
    element = element("typing", HTMLTextAreaElement);
    #keyboard;
    #pasted;
    #before = PADDING;

    /**
     * @param {Keyboard} keyboard
     * @param {(text: string) => void} pasted takes text that is too long to type
     */
    constructor(keyboard, pasted) {
        this.#keyboard = keyboard;
        this.#pasted = pasted;
        const field = this.element;
        field.addEventListener("focus", () => this.reset());
        field.addEventListener("keydown", event => event.defaultPrevented && this.reset());
        field.addEventListener("input", event => {
            // A phone composes every word, and people expect to see it grow on the desktop.
            const {isComposing} = /** @type {InputEvent} */ (event);
            if (!isComposing || keyboard.leavesText)
                this.#edited(isComposing);
            field.classList.toggle("composing", isComposing && !keyboard.leavesText);
        });
        field.addEventListener("compositionend", () => {
            field.classList.remove("composing");
            this.#edited(false);
        });
        // An input method would take the keys of a game.
        document.addEventListener("pointerlockchange", () => {
            field.readOnly = Boolean(document.pointerLockElement);
        });
    }

    /** The desktop's cursor may be elsewhere now. */
    reset() {
        this.element.value = this.#before = this.#keyboard.leavesText ? PADDING : "";
    }

    /**
     * Rubs out what differs and types it anew, which also covers autocorrection.
     * @param {boolean} isComposing
     */
    #edited(isComposing) {
        const before = graphemes(this.#before), after = graphemes(this.element.value);
        let same = 0;
        while (same < before.length && before[same] === after[same])
            same++;
        const isLong = after.length - same > MOST_TYPED, added = after.slice(same).join("");
        before.slice(same).forEach(() => this.#keyboard.tap("Backspace"));
        if (isLong)
            this.#pasted(added);
        else if (added && this.#keyboard.enabled)
            this.#keyboard.type(added);
        this.#before = this.element.value;
        // A phone's word stays until it ends: the keyboard may yet correct it.
        if (!isComposing && (!this.#keyboard.leavesText || !/\S$/.test(this.#before) || isLong))
            this.reset();
    }
}
