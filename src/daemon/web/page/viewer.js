// Joins the parts, and decides between the picture and a notice.

import {Connection} from "./connection.js";
import {Input} from "./input.js";
import {addToHello, deliver, on} from "./messages.js";
import {showNotice} from "./notice.js";
import {Pairing} from "./pairing.js";
import {describeFormat, KIND, readVideo} from "./protocol.js";
import {Settings} from "./settings.js";
import {Sound} from "./sound.js";
import {Stage} from "./stage.js";
import {Statistics} from "./statistics.js";
import {Toolbar} from "./toolbar.js";
import {Video} from "./video.js";

/** @import {NoticeKind} from "./notice.js" */
/** @import {Format, HostState, VideoPacket} from "./protocol.js" */

// The host also waits briefly at each resize, and when a hidden tab comes back.
const BRIEF_WAIT_MS = 2000;

export class Viewer {
    #connection = new Connection();
    #send = this.#connection.send;
    #video = new Video(this.#send, {
        frame: (frame, packet) => this.#draw(frame, packet),
        failed: () => this.#format && this.#setFormat({...this.#format, decodable: false}),
    });
    /** @type {Stage} */
    #stage = new Stage(() => this.#sendRoom(), () => this.#input.isTyping);
    #sound = new Sound(this.#send);
    #input = new Input(this.#send, this.#stage);
    #settings = new Settings(this.#stage, () => this.#sendRoom());
    #toolbar = new Toolbar();
    #statistics = new Statistics();
    #pairing = new Pairing(this.#send);

    /** @type {HostState | null} null while there is no connection */
    #state = null;
    /** @type {Format | null} */
    #format = null;
    /** @type {NoticeKind} why there is no connection */
    #absence = "connecting";
    #hasPicture = false;
    // Runs during the start of a wait, for which the last picture stays in view.
    #briefWait = 0;

    /** @param {{chroma: number}[]} decodes the formats that this browser can decode */
    constructor(decodes) {
        addToHello(() => ({decodes, sound: this.#sound.wanted, ...this.#room()}));
        this.#settings.offerFormats(decodes);
        on("state", state => this.#setState(state));
        on("format", format => this.#setFormat(format));
        on("stats", stats => this.#statistics.setLink(stats));
        on("pairing", pairing => this.#pairing.update(pairing));
        on("stale", () => this.#input.clipboard.forgetRemote());
        on(KIND.video, message => this.#video.decode(readVideo(message)));
        on(KIND.sound, message => this.#sound.play(message));
        on("page:send", this.#send);
        on("page:closed", why => this.#disconnected(why));
        document.addEventListener("visibilitychange", () => this.#sendPause());
    }

    connect() {
        this.#disconnected("connecting");
        this.#connection.open();
    }

    /** Cuts the wait for the next attempt short. */
    retry() {
        if (!this.#state && (this.#absence === "reconnecting" || this.#absence === "full"))
            this.#connection.open();
    }

    /** @param {NoticeKind} why */
    #disconnected(why) {
        this.#absence = why;
        this.#state = this.#format = null;
        this.#hasPicture = false;
        this.#video.reset();
        this.#pairing.update(null);
        deliver("page:disconnected", null);
        // The last picture stays behind the notice only for as long as it is likely to go on.
        if (why !== "reconnecting")
            this.#stage.clear();
        this.#update();
    }

    /** @param {HostState} state */
    #setState(state) {
        const before = this.#state;
        this.#state = state;
        if (!before && document.hidden)
            this.#sendPause();
        if (state.resize && !before?.resize)
            this.#sendRoom();
        if (state.state === "waiting" && before?.state !== "waiting")
            this.#beginWait();
        this.#statistics.setState(state);
        this.#update();
    }

    #beginWait() {
        clearTimeout(this.#briefWait);
        this.#briefWait = setTimeout(() => {
            this.#briefWait = 0;
            this.#update();
        }, BRIEF_WAIT_MS);
    }

    /** @param {Format} format */
    #setFormat(format) {
        this.#format = format;
        this.#video.setFormat(format.decodable ? format : null);
        this.#statistics.setFormat(format);
        this.#update();
    }

    /**
     * @param {VideoFrame} frame
     * @param {VideoPacket | undefined} packet
     */
    #draw(frame, packet) {
        this.#stage.draw(frame);
        if (packet)
            this.#statistics.count(packet, this.#connection.clockOffset);
        if (!this.#hasPicture) {
            this.#hasPicture = true;
            this.#update();
        }
    }

    /** @returns {[NoticeKind | null, string?]} */
    #notice() {
        if (!this.#state)
            return [this.#absence];
        if (this.#state.state === "waiting" && !(this.#hasPicture && this.#briefWait))
            return ["waiting", `${this.#state.detail}.`];
        if (this.#format?.decodable === false)
            return ["undecodable", `The host sends ${describeFormat(this.#format)}.`];
        return [this.#hasPicture ? null : "starting"];
    }

    #update() {
        showNotice(...this.#notice());
        // Input goes on through a wait, for as long as the host takes it.
        const shown = this.#hasPicture && this.#format?.decodable ? this.#state : null;
        this.#toolbar.update(shown);
        this.#input.update(shown);
        deliver("page:shown", shown);
    }

    #room() {
        return this.#settings.size ?? this.#stage.room();
    }

    #sendRoom() {
        const room = this.#room();
        this.#stage.desktopScale = this.#state?.resize ? room.scale : 1;
        // A phone's keyboard comes and goes too often to rearrange the desktop for it.
        if (this.#state?.resize && !this.#input.isTyping)
            this.#send({type: "resize", ...room});
    }

    #sendPause() {
        this.#send({type: "pause", paused: document.hidden});
    }
}
