// All that goes back to the desktop, switched on by what the host says that this viewer may do.

import {SharedClipboard} from "./clipboard.js";
import {element} from "./dom.js";
import {Keyboard} from "./keyboard.js";
import {Pointer} from "./pointer.js";
import {ScreenKeyboard} from "./screen-keyboard.js";
import {TextField} from "./text-field.js";
import {Touch} from "./touch.js";

/** @import {Connection} from "./connection.js" */
/** @import {HostState} from "./protocol.js" */
/** @import {Stage} from "./stage.js" */

export class Input {
    #send;
    #stage;
    #keyboard;
    #screenKeyboard;
    #pointer;
    clipboard;

    /**
     * @param {Connection["send"]} send
     * @param {Stage} stage
     */
    constructor(send, stage) {
        this.#send = send;
        this.#stage = stage;
        const field = element("typing");
        stage.area.append(field);
        this.clipboard = new SharedClipboard();
        this.#keyboard = new Keyboard(send, field, data => this.clipboard.paste(data));
        this.#screenKeyboard = new ScreenKeyboard(
            this.#keyboard, new TextField(this.#keyboard, text => this.clipboard.put(text)));
        this.#pointer = new Pointer(send, stage);
        new Touch(this.#pointer, stage);

        // Browsers give dead keys and input methods only to a text field.
        stage.canvas.addEventListener(
            "focus", () => this.#keyboard.enabled && field.focus({preventScroll: true}));
        // Releases that happen elsewhere are never reported here. The field also loses the focus
        // when its window does.
        field.addEventListener("blur",
                               event => event.relatedTarget !== stage.canvas && this.#release());
        document.addEventListener("visibilitychange", () => this.#release());
        element("lock").addEventListener("click", () => {
            stage.canvas.focus();
            this.#pointer.lock();
        });
    }

    /** Whether a phone's keyboard takes part of the room. */
    get isTyping() {
        return this.#screenKeyboard.isOpen;
    }

    /** @param {HostState | null} state null while there is no picture */
    update(state) {
        const enabled = Boolean(state?.input);
        this.clipboard.enabled = Boolean(state?.clipboard);
        this.#screenKeyboard.enabled = enabled;
        if (enabled === this.#keyboard.enabled)
            return;
        this.#release();
        this.#keyboard.enabled = this.#pointer.enabled = enabled;
        this.#stage.area.classList.toggle("controlled", enabled);
        // After a reconnection, what is being typed into a panel must not go to the desktop.
        if (enabled && !document.activeElement?.closest("#panels"))
            element("typing").focus({preventScroll: true});
        else if (!enabled && document.pointerLockElement)
            document.exitPointerLock();
    }

    #release() {
        this.#keyboard.forget();
        this.#pointer.forget();
        if (this.#keyboard.enabled)
            this.#send({type: "release"});
    }
}
