// Keeps the desktop's clipboard and this device's in step, as far as the browser allows. A paste
// shortcut always works; the panel is there for the rest. A cut may still be on its way here, so
// the page only says how old its clip is, and the host decides which is the newer.

import {REPLACES, forLinux, isSame, pastedClip, readClip, readDevice, writeClip,
        writeDevice} from "./clip.js";
import {element, toast} from "./dom.js";
import {on, send} from "./messages.js";
import {KIND} from "./protocol.js";

/** @import {Clip} from "./clip.js" */

// A text field takes seconds to lay out megabytes.
const MOST_SHOWN = 100_000;
const PREVIEW = 500;

/** "granted", "prompt" or "denied", which is also the answer of browsers that never grant it. */
async function readPermission() {
    const name = /** @type {PermissionName} */ ("clipboard-read");
    return navigator.permissions.query({name}).then(status => status.state, () => "denied");
}

export class SharedClipboard {
    #panel = element("clipboard-panel");
    #field = element("clipboard-text", HTMLTextAreaElement);
    #hint = this.#field.placeholder;
    #allow = element("clipboard-allow");
    #enabled = false;
    // The field has the user's own text, which nothing may replace.
    #isEdited = false;

    /** @type {Clip | null} what the desktop holds; null if that is unknown */
    #remote = null;
    /** @type {Clip | null} what this device was last seen to hold */
    #local = null;
    /** @type {"nothing" | "local" | "copy"} the newest news since the focus came */
    #heard = "nothing";
    // The desktop has had `#local` or something newer, on this connection.
    #isSettled = false;
    /** @type {"none" | "owed" | "missed"} a copy that the browser refused, or that came too late */
    #debt = "none";
    /** @type {"none" | "copy" | "send"} the button that waits for the host */
    #waiting = "none";

    constructor() {
        addEventListener("focus", () => this.#focused());
        addEventListener("blur", () => this.#blurred());
        // Some browsers let a page write only during a gesture.
        const stage = element("stage");
        for (const gesture of ["keyup", "pointerup"])
            stage.addEventListener(gesture, () => this.#debt === "owed" && this.#write());

        on(KIND.clip, buffer => {
            const {clip, isNews} = readClip(buffer);
            if (isNews)
                this.receive(clip);
            else if (this.#remote === null) // or else the answer was overtaken
                this.#setRemote(clip);
        });
        on("kept", ({reason}) => {
            this.receive("");
            toast(`What was copied stays on the desktop: ${reason}`);
        });
        on("pasted", () => this.#confirm());
        this.#attachPanel();
    }

    /** @param {boolean} enabled */
    set enabled(enabled) {
        if (enabled === this.#enabled)
            return;
        this.#enabled = enabled;
        this.#isSettled = false;
        this.#waiting = "none";
        this.#remote = null;
        if (!enabled)
            return;
        this.#focused();
        this.#peek();
    }

    /**
     * Takes what was copied on the desktop. A tab in the background only shows it.
     * @param {Clip} clip empty if it cannot be passed on
     */
    receive(clip) {
        this.#setRemote(clip);
        this.#heard = "copy";
        this.#isSettled = true;
        this.#debt = !clip ? "none" : document.hasFocus() ? "owed" : "missed";
        if (this.#debt === "owed")
            this.#write();
    }

    /** Another viewer has changed the desktop's clipboard, and the next paste replaces that. */
    forgetRemote() {
        this.#show("");
        this.#remote = null;
        this.#isSettled = false;
        this.#heard = "nothing";
        this.#debt = "none";
        this.#peek();
    }

    /**
     * Takes what a paste shortcut has brought. False if the desktop cannot have it.
     * @param {DataTransfer | null} data
     */
    async paste(data) {
        return this.#offer(await pastedClip(data));
    }

    /**
     * Puts a clip on both clipboards, and says so once the host has.
     * @param {Clip} clip
     */
    put(clip) {
        if (!this.#enabled) {
            toast("The desktop’s clipboard cannot be reached");
        } else if (!clip) {
            toast("There is nothing to send");
        } else if (this.#share(clip, REPLACES.all)) {
            this.#isEdited = false;
            this.receive(clip);
            this.#waiting = "send";
        }
    }

    /** @param {Clip} clip what this device's clipboard holds */
    #offer(clip) {
        if (!this.#enabled || !clip)
            return true;
        const isNew = !isSame(clip, this.#local), heard = this.#heard;
        const isOlderThanCopy = heard === "copy" && this.#isSettled;
        if (!isOlderThanCopy && (isNew || !this.#isSettled)) {
            const replaces =
                !isNew ? REPLACES.noCopy : heard === "local" ? REPLACES.all : REPLACES.older;
            if (!this.#share(clip, replaces))
                return false;
            this.#remote = null;
            this.#debt = "none";
            this.#peek();
        }
        this.#local = clip;
        this.#heard = "local";
        return true;
    }

    /**
     * @param {Clip} clip
     * @param {number} replaces
     */
    #share(clip, replaces) {
        const message = writeClip(clip, replaces);
        if (typeof message === "string") {
            toast(message);
            return false;
        }
        send(message);
        this.#isSettled = true;
        return true;
    }

    #confirm() {
        if (this.#waiting === "send") {
            this.#waiting = "none";
            toast("It is on the desktop’s clipboard, ready to paste");
        } else if (this.#heard !== "copy" && this.#local) {
            this.#setRemote(this.#local);
        }
    }

    async #write() {
        const clip = this.#remote;
        try {
            if (clip)
                await writeDevice(clip);
        } catch {
            return; // it stays owed until the next gesture
        }
        this.#written(clip);
    }

    /** @param {Clip | null} clip */
    async #written(clip) {
        if (!clip || clip !== this.#remote)
            return;
        this.#debt = "none";
        // Browsers encode an image anew, so it will not be known again.
        this.#local = typeof clip === "string" ? clip : null;
        if (this.#local)
            this.#heard = "local";
        else if (this.#heard === "copy" && await readPermission() === "granted")
            this.#read();
    }

    #blurred() {
        if (this.#debt === "owed")
            this.#debt = "missed";
        // Whatever is copied elsewhere may now replace what could not leave the desktop.
        if (this.#remote === "")
            this.#local = null;
    }

    async #focused() {
        if (!this.#enabled)
            return;
        send({type: "focus"});
        this.#heard = "nothing";
        const permission = await readPermission();
        this.#allow.hidden = permission !== "prompt";
        const isRead = permission === "granted" && await this.#read();
        if (this.#debt !== "missed" || !document.hasFocus())
            return;
        this.#debt = isRead ? "owed" : "none";
        if (isRead)
            this.#write();
        else
            toast("Something was copied on the desktop meanwhile. It is in the Clipboard panel.");
    }

    async #read() {
        const remote = this.#remote, clip = await readDevice().catch(() => null);
        // What has come meanwhile is the newer.
        if (clip && (remote === this.#remote || this.#heard === "nothing"))
            this.#offer(clip);
        this.#allow.hidden = await readPermission() !== "prompt";
        return clip !== null;
    }

    #attachPanel() {
        this.#panel.addEventListener("toggle", () => {
            this.#isEdited &&= !this.#panel.hidden;
            this.#show(this.#remote ?? "");
            this.#peek();
        });
        this.#field.addEventListener("input", () => { this.#isEdited = true; });
        this.#field.addEventListener("paste", async ({clipboardData}) => {
            const clip = await pastedClip(clipboardData);
            if (typeof clip !== "string")
                this.put(clip);
        });
        this.#allow.addEventListener("click", () => this.#read());
        element("clipboard-copy").addEventListener("click", () => this.#copy());
        element("clipboard-send").addEventListener("click", () => {
            this.put(this.#isEdited ? forLinux(this.#field.value) : this.#remote ?? "");
        });
    }

    /** Asks what the desktop holds, if the panel lacks that. */
    #peek() {
        if (this.#enabled && this.#remote === null && !this.#panel.hidden)
            send({type: "peek"});
    }

    #copy() {
        const clip = this.#isEdited ? this.#field.value : this.#remote;
        this.#waiting = clip === null ? "copy" : "none";
        if (clip === "")
            toast("There is nothing to copy");
        else if (clip)
            writeDevice(clip).then(() => {
                this.#written(clip);
                toast("Copied");
            }, () => toast("The browser would not copy it. Try again."));
    }

    /** @param {Clip} clip */
    #setRemote(clip) {
        this.#remote = clip;
        this.#show(clip);
        if (this.#waiting === "copy")
            this.#copy();
    }

    /**
     * What does not fit is only described, so that no part of it is taken for the whole.
     * @param {Clip} clip
     */
    #show(clip) {
        if (this.#isEdited)
            return;
        const isText = typeof clip === "string", fits = isText && clip.length <= MOST_SHOWN;
        this.#field.value = fits ? clip : "";
        this.#field.placeholder = fits ? this.#hint
            : isText ? `A long text: ${clip.slice(0, PREVIEW)}…`
            : `An image of ${Math.ceil(clip.length / 1024).toLocaleString()} KiB`;
    }
}
