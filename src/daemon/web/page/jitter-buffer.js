// Stereo samples between the network, which delivers them in bursts, and the sound card.

import {SOUND} from "./protocol.js";

const PER_MS = SOUND.sampleRate / 1000;
// Playing starts with this much in hand. It grows each time that the sound breaks up, and shrinks
// again while it does not.
const RESERVE = {least: 30 * PER_MS, step: 10 * PER_MS, most: 120 * PER_MS};
const CAPACITY = 250 * PER_MS;
// What has lain unused for this long is delay and nothing else: a burst, or the clocks' drift.
const REVIEW = 2000 * PER_MS;

export class JitterBuffer {
    #rings = [new Float32Array(CAPACITY), new Float32Array(CAPACITY)];
    // Samples of one channel since the start.
    #written = 0;
    #read = 0;
    #reserve = RESERVE.least;
    #playing = false;
    #sinceReview = 0;
    #lowest = Infinity;

    get level() {
        return this.#written - this.#read;
    }

    /** @param {Float32Array[]} channels */
    write(channels) {
        const length = channels[0].length;
        this.#rings.forEach((ring, channel) => {
            for (let i = 0; i < length; i++)
                ring[(this.#written + i) % CAPACITY] = channels[channel][i];
        });
        this.#written += length;
        if (this.level > CAPACITY)
            this.#read = this.#written - this.#reserve;
    }

    /** @param {Float32Array[]} channels silence, which stays when there is nothing to play */
    read(channels) {
        const length = channels[0].length;
        if (this.#playing && this.level < length)
            this.#ranDry();
        this.#playing ||= this.level >= this.#reserve;
        if (!this.#playing)
            return;
        this.#rings.forEach((ring, channel) => {
            for (let i = 0; i < length; i++)
                channels[channel][i] = ring[(this.#read + i) % CAPACITY];
        });
        this.#read += length;
        this.#lowest = Math.min(this.#lowest, this.level);
        this.#sinceReview += length;
        if (this.#sinceReview >= REVIEW)
            this.#review();
    }

    #ranDry() {
        this.#playing = false;
        this.#reserve = Math.min(this.#reserve + RESERVE.step, RESERVE.most);
        this.#startReview();
    }

    #review() {
        if (this.#lowest > this.#reserve + RESERVE.step)
            this.#read += Math.min(this.#lowest, this.level) - this.#reserve;
        this.#reserve = Math.max(this.#reserve - PER_MS, RESERVE.least);
        this.#startReview();
    }

    #startReview() {
        this.#sinceReview = 0;
        this.#lowest = Infinity;
    }
}
