// Files on their way to the host or from it, one at a time in each direction. The host says how
// much of an upload may go, so that the picture and the keys never wait behind it.

import {create} from "./dom.js";
import {on, onDisconnected, send} from "./messages.js";
import {KIND} from "./protocol.js";

/**
 * @typedef {object} Report
 * @property {number} id
 * @property {"ready" | "running" | "done" | "cancelled" | "failed"} state
 * @property {string} url ready
 * @property {number} size running, as the next two
 * @property {number} done
 * @property {number} allowed
 * @property {string} name done
 * @property {string} detail failed
 */

const PIECE = 1 << 20;

let lastId = 0;
/** @type {Transfer[]} those that have not ended, oldest first */
let queue = [];

export class Transfer {
    id = ++lastId;
    /** @type {"waiting" | "running" | "done" | "cancelled" | "failed"} */
    state = "waiting";
    done = 0;
    detail = "";

    #changed;
    #allowed = 0;
    #sent = 0;
    #isSending = false;

    /**
     * @param {File | {name: string, size: number}} file to upload, or one of the host's
     * @param {(transfer: Transfer) => void} changed
     */
    constructor(file, changed) {
        this.file = file instanceof File ? file : null;
        this.name = file.name;
        this.size = file.size;
        this.#changed = changed;
    }

    start() {
        queue.push(this);
        this.#changed(this);
        Transfer.#advance();
    }

    cancel() {
        // One that runs may be complete already, which only the host knows.
        if (this.state === "running")
            send({type: "cancel", id: this.id});
        else
            this.end("cancelled");
    }

    /**
     * @param {"done" | "cancelled" | "failed"} state
     * @param {string} [detail]
     */
    end(state, detail = "") {
        this.state = state;
        this.detail = detail;
        queue = queue.filter(other => other !== this);
        this.#changed(this);
        Transfer.#advance();
    }

    /** @param {Report} report */
    take(report) {
        if (report.state === "ready") {
            create("a", {href: report.url, download: this.name}).click();
        } else if (report.state === "running") {
            this.size = report.size;
            this.done = report.done;
            this.#allowed = report.allowed;
            this.#changed(this);
            if (this.file && !this.#isSending)
                this.#sendAllowed(this.file);
        } else {
            this.name = report.name ?? this.name;
            this.end(report.state, report.detail);
        }
    }

    static #advance() {
        for (const next of [queue.find(each => each.file), queue.find(each => !each.file)]) {
            if (next?.state !== "waiting")
                continue;
            next.state = "running";
            next.#changed(next);
            send({type: next.file ? "upload" : "download", id: next.id, name: next.name,
                  size: next.size});
        }
    }

    /** @param {File} file */
    async #sendAllowed(file) {
        this.#isSending = true;
        while (this.state === "running" && this.#sent < this.#allowed) {
            const piece = file.slice(this.#sent, Math.min(this.#allowed, this.#sent + PIECE));
            const bytes = await new Blob([Uint8Array.of(KIND.file), piece]).arrayBuffer()
                .catch(() => null);
            if (this.state !== "running")
                break;
            if (bytes) {
                send(new Uint8Array(bytes));
                this.#sent += piece.size;
            } else {
                this.cancel();
                this.end("failed", "it cannot be read here, or has changed");
            }
        }
        this.#isSending = false;
    }
}

export function startTransfers() {
    on("transfer", (/** @type {Report} */ report) =>
        queue.find(each => each.id === report.id)?.take(report));
    onDisconnected(() => {
        for (const each of queue.splice(0))
            each.end("failed", "the connection was lost");
    });
}
