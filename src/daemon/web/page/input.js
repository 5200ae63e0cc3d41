// All that goes back to the desktop, switched on by what the host says that this viewer may do.

import {SharedClipboard} from "./clipboard.js";
import {element} from "./dom.js";
import {Keyboard} from "./keyboard.js";
import {Pointer} from "./pointer.js";
import {ScreenKeyboard} from "./screen-keyboard.js";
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
        this.clipboard = new SharedClipboard(send);
        this.#keyboard = new Keyboard(send, stage.canvas, text => this.clipboard.offer(text));
        this.#screenKeyboard =
            new ScreenKeyboard(send, this.#keyboard, text => this.clipboard.put(text));
        this.#pointer = new Pointer(send, stage);
        new Touch(this.#pointer, stage);

        // Releases that happen elsewhere are never reported here. The canvas also loses the focus
        // when its window does.
        stage.canvas.addEventListener("blur", () => this.#release());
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
        if (enabled)
            this.#stage.canvas.focus();
        else if (document.pointerLockElement)
            document.exitPointerLock();
    }

    #release() {
        this.#keyboard.forget();
        this.#pointer.forget();
        if (this.#keyboard.enabled)
            this.#send({type: "release"});
    }
}
