// The toolbar, which hides itself, and full screen.

import {element, neverTakeFocus, setPressed, toast} from "./dom.js";
import {attachPanels, offerPanel} from "./panels.js";

/** @import {HostState} from "./protocol.js" */

const HIDE_MS = 2500;
// A desktop that starts or stops has a picture for a moment longer than it has input.
const NO_INPUT_MS = 1000;
const VIEW_ONLY =
    {view: "This link is for viewing only", control: "View only: this desktop takes no input"};

export class Toolbar {
    #dock = element("dock");
    #picture = element("picture");
    #timer = 0;
    #hovered = false;
    #viewOnlyTimer = 0;
    #hadInput = false;

    constructor() {
        neverTakeFocus(this.#dock);
        // A finger opens it with its click, which would otherwise land on a button that slides in.
        this.#dock.addEventListener("pointerenter", event => {
            this.#hovered = event.pointerType !== "touch";
            if (this.#hovered)
                this.#show();
        });
        this.#dock.addEventListener("pointerleave", () => {
            this.#hovered = false;
            this.#hideLater();
        });
        this.#dock.addEventListener("click", () => this.#show());
        addEventListener("keydown", event => this.#key(event), {capture: true});

        attachPanels();
        this.#attachFullScreen();
    }

    /** @param {HostState | null} state null while there is no picture */
    update(state) {
        const appears = state && this.#dock.hidden;
        this.#dock.hidden = element("toasts").hidden = !state;
        // Whoever is typing in a panel goes on through a reconnection.
        element("panels").hidden = !state && !document.activeElement?.closest("#panels");
        this.#showViewOnly(state);
        if (!state)
            return;
        element("viewers").hidden = state.viewers < 2;
        element("viewer-count").textContent = String(state.viewers);
        offerPanel("clipboard", state.clipboard);
        element("lock").hidden = !state.input || !matchMedia("(any-pointer: fine)").matches;
        if (appears)
            this.#show();
    }

    /** @param {HostState | null} state */
    #showViewOnly(state) {
        const badge = element("view-only");
        this.#hadInput ||= Boolean(state?.input);
        if (!state || state.input || state.role === "control" && state.state !== "streaming") {
            clearTimeout(this.#viewOnlyTimer);
            this.#viewOnlyTimer = 0;
            badge.hidden = true;
            return;
        }
        // Where there never was input it comes at once: later it would shift the buttons.
        badge.hidden &&= this.#hadInput;
        this.#viewOnlyTimer ||= setTimeout(() => {
            badge.hidden = false;
            toast(VIEW_ONLY[state.role]);
        }, state.role === "control" ? NO_INPUT_MS : 0);
    }

    #show() {
        this.#dock.classList.add("open");
        this.#hideLater();
    }

    #hideLater() {
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => {
            if (!this.#hovered || document.pointerLockElement)
                this.#dock.classList.remove("open");
        }, HIDE_MS);
    }

    /**
     * The desktop takes Tab like any other key, so the keyboard needs another way here and back.
     * @param {KeyboardEvent} event
     */
    #key(event) {
        const isOnPicture = event.target instanceof Element && event.target.closest("#stage");
        if (event.code === "KeyM" && event.ctrlKey && event.altKey && event.shiftKey) {
            event.preventDefault();
            event.stopPropagation();
            this.#show();
            const first = this.#dock.querySelector("button:not([hidden])");
            (isOnPicture && first instanceof HTMLElement ? first : this.#picture).focus();
        } else if (event.key === "Escape" && event.target instanceof Element
                   && event.target.closest("#dock, #panels")) {
            this.#picture.focus();
        }
    }

    #attachFullScreen() {
        const button = element("full-screen");
        button.hidden = !document.fullscreenEnabled;
        button.addEventListener("click", () => {
            if (document.fullscreenElement)
                document.exitFullscreen();
            else
                document.documentElement
                    .requestFullscreen({navigationUI: "hide", keyboardLock: "browser"})
                    .catch(() => toast("The browser would not go to full screen"));
        });
        // With the lock, Escape, Alt+Tab and Ctrl+W go to the desktop. Chromium has it as a call,
        // and other browsers as the option above.
        document.addEventListener("fullscreenchange", () => {
            setPressed(button, Boolean(document.fullscreenElement));
            if (document.fullscreenElement)
                navigator.keyboard?.lock().catch(() => toast("The browser keeps its shortcuts"));
            else
                navigator.keyboard?.unlock();
        });
    }
}
