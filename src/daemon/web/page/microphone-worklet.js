// Runs on the browser's audio thread, and posts the microphone's samples to microphone.js.

const BLOCK = 512;

registerProcessor("recorder", class extends AudioWorkletProcessor {
    #block = new Float32Array(BLOCK);
    #filled = 0;

    /** @param {Float32Array[][]} inputs */
    process([[samples]]) {
        for (const sample of samples ?? []) {
            this.#block[this.#filled++] = sample;
            if (this.#filled === BLOCK) {
                this.port.postMessage(this.#block);
                this.#filled = 0;
            }
        }
        return true;
    }
});
