// Sends this device's microphone to the desktop as Opus, for as long as its button is pressed.

import {element, setPressed, toast} from "./dom.js";
import {on, onShown, send} from "./messages.js";
import {KIND} from "./protocol.js";

const OPUS = {codec: "opus", numberOfChannels: 1, bitrate: 48000, opus: {frameDuration: 20000}};
// Without a picture there is no button either, so it must not stay on for long.
const ABSENCE_MS = 10000;
/** @type {Record<string, string>} */
const REFUSALS = {
    NotAllowedError: "The browser does not let this page use the microphone",
    NotFoundError: "This device has no microphone",
};

/** @param {EncodedAudioChunk} chunk */
function sendPacket(chunk) {
    const message = new Uint8Array(1 + chunk.byteLength);
    message[0] = KIND.microphone;
    chunk.copyTo(message.subarray(1));
    send(message);
}

/**
 * @param {AbortSignal} signal ends it, also while the browser still asks the user
 * @param {(error: Error) => void} failed
 */
async function record(signal, failed) {
    /** @param {() => void} undo */
    const untilEnd = undo => {
        signal.addEventListener("abort", undo);
        if (signal.aborted)
            undo();
        signal.throwIfAborted();
    };
    // At the sound card's own rate, the only one at which all browsers take a microphone.
    const context = new AudioContext({latencyHint: "interactive"}), {sampleRate} = context;
    untilEnd(() => context.close());
    const stream = await navigator.mediaDevices.getUserMedia({audio: true});
    const [track] = stream.getTracks();
    untilEnd(() => track.stop());
    track.onended = () => failed(new Error("it was unplugged, or the permission was withdrawn"));
    await context.audioWorklet.addModule("microphone-worklet.js");

    const encoder = new AudioEncoder({output: sendPacket, error: failed});
    untilEnd(() => encoder.state === "closed" || encoder.close());
    encoder.configure({...OPUS, sampleRate});
    const recorder = new AudioWorkletNode(
        context, "recorder", {numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit"});
    let frames = 0;
    recorder.port.onmessage = ({data}) => {
        const samples = new AudioData({
            format: "f32-planar", sampleRate, numberOfChannels: 1, numberOfFrames: data.length,
            timestamp: Math.round(frames * 1e6 / sampleRate), data,
        });
        frames += data.length;
        if (encoder.state === "configured")
            encoder.encode(samples);
        samples.close();
    };
    const source = context.createMediaStreamSource(stream);
    source.connect(recorder);
    // This also keeps the source from being collected.
    untilEnd(() => source.disconnect());
}

export class Microphone {
    #button = element("microphone");
    /** @type {AbortController | null} while it is on */
    #recording = null;
    #absence = 0;

    constructor() {
        this.#button.addEventListener(
            "click", () => this.#recording ? this.#stop() : this.#start());
        on("microphone", ({trouble}) => toast(`The microphone is not heard: ${trouble}`));
        onShown(state => {
            if (!state) {
                this.#absence ||= setTimeout(() => this.#stop(), ABSENCE_MS);
                return;
            }
            clearTimeout(this.#absence);
            this.#absence = 0;
            this.#button.hidden = !state.microphone || !("AudioEncoder" in window);
            if (this.#button.hidden)
                this.#stop();
        });
    }

    #start() {
        const {signal} = this.#recording = new AbortController();
        /** @param {Error} error */
        const failed = ({name, message}) => {
            if (signal.aborted)
                return;
            this.#stop();
            toast(REFUSALS[name] ?? `The microphone has stopped: ${message}`);
        };
        setPressed(this.#button, true);
        record(signal, failed).catch(failed);
    }

    #stop() {
        if (!this.#recording)
            return;
        this.#recording.abort();
        this.#recording = null;
        setPressed(this.#button, false);
        send(Uint8Array.of(KIND.microphone));
    }
}
