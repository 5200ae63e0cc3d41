// Asks for the PIN while a Moonlight client waits to pair. Anyone on the network can make it
// appear, so it never takes the focus, and stays closed until other clients wait.

import {element, onSubmit, toast} from "./dom.js";

/** @import {PairingState, Send} from "./protocol.js" */

export class Pairing {
    #panel = element("pairing-panel");
    #waiting = "";
    #awaitsOutcome = false;

    /** @param {Send} send */
    constructor(send) {
        const pin = element("pin", HTMLInputElement);
        element("pairing-close").addEventListener("click", () => { this.#panel.hidden = true; });
        onSubmit("pairing-form", () => {
            send({type: "pair", pin: pin.value});
            pin.value = "";
            this.#awaitsOutcome = true;
        });
    }

    /** @param {PairingState | null} pairing null while there is no connection */
    update(pairing) {
        const waiting = pairing?.waiting.join(", ") ?? "";
        if (waiting !== this.#waiting)
            this.#panel.hidden = !waiting;
        this.#waiting = waiting;
        element("pairing-text").textContent =
            `${waiting} asks to pair. If that is yours, type its PIN. It gets the keyboard.`;
        if (this.#awaitsOutcome && pairing?.detail && pairing.state !== "proving") {
            this.#awaitsOutcome = false;
            toast(`Moonlight: ${pairing.detail}`);
        }
    }
}
