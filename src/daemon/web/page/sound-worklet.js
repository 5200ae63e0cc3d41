// Runs on the browser's audio thread, and plays the samples that sound.js posts to it.

import {JitterBuffer} from "./jitter-buffer.js";

registerProcessor("player", class extends AudioWorkletProcessor {
    #buffer = new JitterBuffer();

    constructor() {
        super();
        this.port.onmessage = ({data}) => this.#buffer.write(data);
    }

    /**
     * @param {Float32Array[][]} _inputs
     * @param {Float32Array[][]} outputs
     */
    process(_inputs, [output]) {
        this.#buffer.read(output);
        return true;
    }
});
