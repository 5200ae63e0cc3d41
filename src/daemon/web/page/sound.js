// Decodes Opus for the audio thread, and gets past the rule that sound needs a gesture.

import {element, isPressed, neverTakeFocus, setPressed} from "./dom.js";
import {readSound, SOUND} from "./protocol.js";
import {recall, remember} from "./storage.js";

/** @import {Send} from "./protocol.js" */

// Opus never decodes to exact silence.
const AUDIBLE = 0.001;
const RETRY_MS = 1000;

export class Sound {
    #button = element("sound");
    #prompt = element("unmute");
    /** @type {AudioContext | null} */
    #context = null;
    /** @type {AudioWorkletNode | null} */
    #player = null;
    /** @type {AudioDecoder | null} */
    #decoder = null;
    #isMuted = recall("sound") === "off";

    /** @param {Send} send */
    constructor(send) {
        this.#button.hidden = !("AudioDecoder" in window);
        this.#button.addEventListener("click", () => {
            this.#isMuted = isPressed(this.#button);
            remember("sound", this.#isMuted ? "off" : "on");
            send({type: "sound", on: this.wanted});
            this.#context?.resume();
            this.#showState();
        });
        this.#showState();
        neverTakeFocus(this.#prompt);
        // Any gesture will do, and the prompt is there to draw one. The button must not change
        // between a press on it and its click.
        for (const gesture of ["keydown", "pointerup", "click"]) {
            addEventListener(gesture, ({target}) => {
                if (!(target instanceof Node && this.#button.contains(target)))
                    this.#context?.resume();
            }, {capture: true});
        }
    }

    get wanted() {
        return !this.#button.hidden && !this.#isMuted;
    }

    // Sound that the browser holds back is off, so a click on the button turns it on.
    #showState() {
        const isHeldBack = this.#context !== null && this.#context.state !== "running";
        setPressed(this.#button, this.wanted && !isHeldBack);
        this.#prompt.hidden ||= !(this.wanted && isHeldBack);
    }

    /** @param {ArrayBuffer} message */
    play(message) {
        if (!this.wanted)
            return;
        if (!this.#context)
            this.#openOutput();
        // A decoder closes itself on an error.
        if (this.#decoder?.state !== "configured") {
            this.#decoder = new AudioDecoder({
                output: samples => this.#output(samples),
                error: error => console.warn("The sound decoder has failed:", error),
            });
            this.#decoder.configure(SOUND);
        }
        this.#decoder.decode(readSound(message));
    }

    async #openOutput() {
        const context = this.#context =
            new AudioContext({sampleRate: SOUND.sampleRate, latencyHint: "interactive"});
        context.onstatechange = () => this.#showState();
        this.#showState();
        try {
            await context.audioWorklet.addModule("sound-worklet.js");
        } catch (error) {
            console.warn("The sound's player has not loaded:", error);
            // A context never fetches a module again, so a later packet opens another.
            setTimeout(() => {
                this.#context = null;
                context.close();
            }, RETRY_MS);
            return;
        }
        this.#player = new AudioWorkletNode(
            context, "player", {numberOfInputs: 0, outputChannelCount: [SOUND.numberOfChannels]});
        this.#player.connect(context.destination);
    }

    /** @param {AudioData} samples */
    #output(samples) {
        const channels = Array.from({length: SOUND.numberOfChannels}, (_, planeIndex) => {
            const plane = new Float32Array(samples.numberOfFrames);
            samples.copyTo(plane, {planeIndex, format: "f32-planar"});
            return plane;
        });
        samples.close();
        if (!this.#player || !this.wanted)
            return;
        if (this.#context?.state === "running")
            this.#player.port.postMessage(channels, channels.map(plane => plane.buffer));
        else if (channels.some(plane => plane.some(sample => sample > AUDIBLE)))
            this.#prompt.hidden = false;
    }
}
