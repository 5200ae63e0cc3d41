// The WebSocket: opens it, keeps it open, and relates the host's clock to this page's.

import {findCredential, preferKey, prove} from "./credential.js";
import {deliver, helloFields} from "./messages.js";
import {KIND} from "./protocol.js";

/** @import {Credential} from "./credential.js" */
/** @import {NoticeKind} from "./notice.js" */
/** @import {Message} from "./protocol.js" */

const PING_MS = 500;
// A link that has died sends no close. Counted in pings, because a hidden tab's timers slow down.
const SILENT_PINGS = {usually: 20, inBulk: 120};
const RETRY_MS = {first: 250, most: 3000, full: 10000};
const CLOCK_SAMPLES = 20;
const CLOSED = {lost: 1006, wrongToken: 4001, rotated: 4002, full: 4003, revoked: 4005,
                expired: 4006, tooEarly: 4007};

export class Connection {
    /** @type {WebSocket | null} */
    #socket = null;
    #attempt = 0;
    #hasGreeted = false;
    #access = {owner: false, remembered: false};
    #silence = 0;
    #patience = SILENT_PINGS.usually;
    #retryMs = RETRY_MS.first;
    #retryTimer = 0;
    /** @type {{trip: number, offset: number}[]} */
    #clockSamples = [];

    /** The host's clock less this page's, or NaN until that is known. */
    clockOffset = NaN;

    constructor() {
        setInterval(() => this.#tick(), PING_MS);
    }

    /** It tries again by itself, unless it is refused. Each end delivers page:closed. */
    async open() {
        this.#drop();
        const attempt = this.#attempt, credential = await findCredential();
        if (attempt !== this.#attempt)
            return;
        if (!credential)
            return this.#refused("noToken");
        this.#access = {owner: false, remembered: "key" in credential.claim};
        const address = new URL("stream", location.href);
        address.protocol = address.protocol.replace("http", "ws");
        const began = performance.now();
        const socket = this.#socket = new WebSocket(address);
        socket.binaryType = "arraybuffer";
        socket.onopen = () => socket.send(JSON.stringify({type: "challenge"}));
        socket.onmessage = ({data}) => this.#greet(socket, credential, JSON.parse(data), began);
        socket.onclose = ({code}) => this.#closed(code);
    }

    /**
     * @param {WebSocket} socket
     * @param {Credential} credential
     * @param {{nonce: string}} challenge
     * @param {number} began
     */
    async #greet(socket, credential, {nonce}, began) {
        socket.onmessage = ({data}) => {
            this.#silence = 0;
            this.#retryMs = RETRY_MS.first;
            if (typeof data === "string")
                this.#receiveText(JSON.parse(data));
            else
                this.#receiveBinary(data);
        };
        const proof = await prove(credential, nonce, began);
        if (socket !== this.#socket)
            return;
        this.#hasGreeted = true;
        this.send(proof);
        this.send({type: "hello", token: "", ...helloFields()});
        this.#ping();
    }

    /**
     * Left out while there is no connection.
     * @param {Message | Uint8Array} message
     */
    send = message => {
        if (this.#hasGreeted && this.#socket?.readyState === WebSocket.OPEN)
            this.#socket.send(message instanceof Uint8Array ? message : JSON.stringify(message));
    };

    #drop() {
        clearTimeout(this.#retryTimer);
        if (this.#socket) {
            this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
            this.#socket.close();
        }
        this.#socket = null;
        this.#attempt++;
        this.#hasGreeted = false;
        this.#silence = 0;
        this.#patience = SILENT_PINGS.usually;
        this.#clockSamples = [];
        this.clockOffset = NaN;
    }

    /**
     * Only the owner can run commands on the host.
     * @param {number} code
     * @returns {NoticeKind | undefined} if there is no use in trying again
     */
    #refusalFor(code) {
        const {owner, remembered} = this.#access;
        switch (code) {
        case CLOSED.wrongToken: return remembered ? "forgotten" : "wrongToken";
        case CLOSED.rotated: return owner ? "rotated" : "revoked";
        case CLOSED.revoked: return owner ? "forgotten" : "revoked";
        case CLOSED.expired: return "expired";
        }
    }

    /** @param {NoticeKind} why */
    #refused(why) {
        preferKey();
        deliver("page:refused", null);
        deliver("page:closed", why);
    }

    /** @param {number} code */
    #closed(code) {
        const refusal = this.#refusalFor(code), isFull = code === CLOSED.full;
        this.#drop();
        if (refusal)
            return this.#refused(refusal);
        this.#retryTimer = setTimeout(() => this.open(), isFull ? RETRY_MS.full : this.#retryMs);
        this.#retryMs = Math.min(this.#retryMs * 1.5, RETRY_MS.most);
        if (code !== CLOSED.tooEarly)
            deliver("page:closed", isFull ? "full" : "reconnecting");
    }

    #tick() {
        // Browsers hold back a new socket after failures, so one that is still opening is left.
        if (this.#socket?.readyState !== WebSocket.OPEN)
            return;
        if (++this.#silence > this.#patience)
            this.#closed(CLOSED.lost);
        else
            this.#ping();
    }

    #ping() {
        this.send({type: "ping", time: performance.now()});
    }

    /**
     * The quickest round trip has waited in the fewest queues, and so says most about the clocks.
     * @param {{time: number, host: number}} pong
     */
    #setClock({time, host}) {
        const trip = performance.now() - time;
        this.#clockSamples = [{trip, offset: host - time - trip / 2},
                              ...this.#clockSamples.slice(0, CLOCK_SAMPLES - 1)];
        this.clockOffset = this.#clockSamples.reduce((a, b) => a.trip <= b.trip ? a : b).offset;
    }

    /** @param {any} message */
    #receiveText(message) {
        deliver(message.type, message);
        switch (message.type) {
        case "access": this.#access = message; break;
        case "pong": return this.#setClock(message);
        case "stale": this.#patience = SILENT_PINGS.usually; break;
        case "bulk": this.#patience = SILENT_PINGS.inBulk;
        }
    }

    /** @param {ArrayBuffer} message */
    #receiveBinary(message) {
        const kind = new DataView(message).getUint8(0);
        deliver(kind, message);
        if (kind === KIND.clip)
            this.#patience = SILENT_PINGS.usually;
    }
}
