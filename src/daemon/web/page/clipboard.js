// Keeps the desktop's clipboard and this device's in step, as far as the browser allows. A paste
// shortcut always works; the panel is there for the rest.

import {element, toast} from "./dom.js";
import {CLIPBOARD_LIMIT, writeClipboard} from "./protocol.js";

// A text field takes seconds to lay out megabytes.
const MOST_SHOWN = 100_000;

/**
 * Windows hands back with CRLF what it was given with LF.
 * @param {string} text
 */
const forLinux = text => text.replaceAll("\r\n", "\n").replaceAll("\0", "");

/** "granted", "prompt" or "denied", which is also the answer of browsers that never grant it. */
async function readPermission() {
    const name = /** @type {PermissionName} */ ("clipboard-read");
    return navigator.permissions.query({name}).then(status => status.state, () => "denied");
}

export class SharedClipboard {
    #send;
    #field = element("clipboard-text", HTMLTextAreaElement);
    #allow = element("clipboard-allow");
    #enabled = false;
    // What the desktop is known to hold.
    #remote = "";
    // What this device was last seen to hold. Unless the user pastes it, it must not replace what
    // was copied on the desktop since.
    #local = "";
    // What the desktop holds is the newer, but the browser has not taken it yet, or it is no text.
    #owed = false;

    /** @param {(message: Uint8Array) => void} send */
    constructor(send) {
        this.#send = send;
        addEventListener("focus", () => this.#readIfAllowed());
        addEventListener("blur", () => { this.#owed = false; });
        // Some browsers let a page write only during a gesture.
        for (const gesture of ["keyup", "pointerup"])
            element("stage").addEventListener(gesture, () => this.#owed && this.#write());

        this.#allow.addEventListener("click", () => this.#read());
        element("clipboard-send").addEventListener("click", () => this.put(this.#panelText()));
        element("clipboard-copy").addEventListener("click", () => {
            navigator.clipboard.writeText(this.#panelText()).then(
                () => toast("Copied"),
                () => toast("The browser would not copy it. Select the text instead."));
        });
    }

    /** @param {boolean} enabled */
    set enabled(enabled) {
        if (enabled === this.#enabled)
            return;
        this.#enabled = enabled;
        this.#remote = this.#local = "";
        this.#owed = false;
        this.#readIfAllowed();
    }

    /**
     * Takes text that was copied on the desktop. A tab in the background only shows it.
     * @param {string} text empty for anything else, such as an image
     */
    receive(text) {
        this.#setRemote(text);
        this.#owed = document.hasFocus();
        if (this.#owed)
            this.#write();
    }

    /** The desktop holds something else now, and the next paste replaces that. */
    forgetRemote() {
        this.#setRemote("");
        this.#owed = false;
    }

    /**
     * Takes what this device's clipboard holds. False if the desktop cannot have it.
     * @param {string} text
     */
    offer(text) {
        if (!this.#enabled || !text || this.#owed)
            return true;
        this.#local = text;
        return forLinux(text) === forLinux(this.#remote) || this.#share(text);
    }

    /**
     * Puts text on both clipboards, and says so.
     * @param {string} text
     */
    put(text) {
        if (!this.#enabled) {
            toast("This desktop does not share its clipboard");
        } else if (this.#share(text)) {
            this.receive(text);
            toast("It is on the desktop’s clipboard, ready to paste");
        }
    }

    /** @param {string} text */
    #share(text) {
        const message = writeClipboard(forLinux(text));
        if (!message) {
            toast(`Not sent: the clipboard holds ${CLIPBOARD_LIMIT >> 20} MiB at most`);
            return false;
        }
        this.#send(message);
        this.#setRemote(text);
        return true;
    }

    /** @param {string} text */
    #setRemote(text) {
        this.#remote = text;
        this.#field.value = this.#field.defaultValue =
            text.length > MOST_SHOWN ? `${text.slice(0, MOST_SHOWN)}…` : text;
    }

    /** The whole text, unless the user has changed what is shown of it. */
    #panelText() {
        return this.#field.value === this.#field.defaultValue ? this.#remote : this.#field.value;
    }

    async #write() {
        const text = this.#remote;
        if (!text)
            return;
        try {
            await navigator.clipboard.writeText(text);
            this.#local = text;
            this.#owed &&= text !== this.#remote;
        } catch {
            // It stays owed until the next gesture.
        }
    }

    async #readIfAllowed() {
        const permission = await readPermission();
        this.#allow.hidden = permission !== "prompt";
        if (permission === "granted" && this.#enabled)
            this.#read();
    }

    async #read() {
        const text = await navigator.clipboard.readText().catch(() => "");
        if (text !== this.#local)
            this.offer(text);
        this.#allow.hidden = await readPermission() !== "prompt";
    }
}
