// The overlay: rate, bitrate and delay by stage. It counts while it is hidden too, so that it opens
// with a past to show.

import {create, element} from "./dom.js";
import {plot, PLOT_LENGTH} from "./plot.js";
import {describeFormat} from "./protocol.js";

/** @import {Format, HostState, LinkStats, VideoPacket} from "./protocol.js" */

const SAMPLE_MS = 500;
// Each stage ends at the moment after its own in #addDelays.
const STAGES = [
    {name: "Capture", colour: "#7f9cf5"},
    {name: "Convert", colour: "#5cc8e8"},
    {name: "Queue", colour: "#8d99ab"},
    {name: "Encode", colour: "#5cd6b0"},
    {name: "Network", colour: "#f4bd62"},
    {name: "Decode", colour: "#ee8fb8"},
];
// A desktop's time that is further back than this is on some other clock.
const MOST_CAPTURE_MS = 1000;

/** @param {number} bits a second */
const megabits = bits => `${(bits / 1e6).toFixed(bits < 1e6 ? 2 : 1)} Mbit/s`;
/** @param {number} ms */
const milliseconds = ms => `${ms.toFixed(1)} ms`;
const newTally = () =>
    ({start: performance.now(), frames: 0, bytes: 0, timed: 0, delays: STAGES.map(() => 0)});

export class Statistics {
    #tally = newTally();
    /** @type {{rate: number, bitrate: number, delays: number[] | null}[]} */
    #samples = [];
    #stageValues = STAGES.map(({name, colour}) => {
        const item = element("stages").appendChild(create("li", {}, name));
        item.style.setProperty("--colour", colour);
        return item.appendChild(create("b"));
    });

    constructor() {
        setInterval(() => this.#sample(), SAMPLE_MS);
        element("statistics").addEventListener("click", () => this.#render());
    }

    /** @param {HostState} state */
    setState({route, encoder}) {
        element("pipeline").textContent = `Route ${route ?? "–"} · encoder ${encoder ?? "–"}`;
    }

    /** @param {Format} format */
    setFormat(format) {
        element("format").textContent =
            `${format.width} × ${format.height} · ${describeFormat(format)}`;
    }

    /** @param {LinkStats} stats */
    setLink({bitrate, rtt, skipped}) {
        element("link-quality").textContent =
            `Limit ${megabits(bitrate)} · ping ${Math.round(rtt)} ms · ${skipped} skipped`;
    }

    /**
     * Counts a frame that has just been drawn.
     * @param {VideoPacket} packet
     * @param {number} clockOffset the host's clock less this page's
     */
    count(packet, clockOffset) {
        this.#tally.frames++;
        this.#tally.bytes += packet.data.length;
        if (packet.arrived && !Number.isNaN(clockOffset))
            this.#addDelays(packet, clockOffset);
    }

    /**
     * @param {VideoPacket} packet
     * @param {number} clockOffset
     */
    #addDelays({drawn, arrived, painted, taken, encoded, received}, clockOffset) {
        const start = arrived - drawn < MOST_CAPTURE_MS ? drawn : arrived;
        const moments = [start, arrived, painted, taken, encoded,
                         received + clockOffset, performance.now() + clockOffset];
        this.#tally.timed++;
        STAGES.forEach((_, stage) => {
            this.#tally.delays[stage] += Math.max(0, moments[stage + 1] - moments[stage]);
        });
    }

    #sample() {
        const {start, frames, bytes, timed, delays} = this.#tally;
        this.#tally = newTally();
        const seconds = Math.max(this.#tally.start - start, 1) / 1000;
        this.#samples = [...this.#samples.slice(1 - PLOT_LENGTH), {
            rate: frames / seconds,
            bitrate: 8 * bytes / seconds,
            delays: timed ? delays.map(sum => sum / timed) : null,
        }];
        this.#render();
    }

    #render() {
        const samples = this.#samples, newest = samples.at(-1);
        if (element("statistics-panel").hidden || !newest)
            return;
        // A still screen sends nothing, and so has no delay: the last one stays.
        const delays = samples.findLast(sample => sample.delays)?.delays;
        element("rate").textContent = newest.rate ? `${Math.round(newest.rate)} fps` : "still";
        element("bitrate").textContent = megabits(newest.bitrate);
        element("delay").textContent = delays ? milliseconds(delays.reduce((a, b) => a + b)) : "–";
        this.#stageValues.forEach((value, stage) => {
            value.textContent = delays ? milliseconds(delays[stage]) : "–";
        });

        /** @param {string} name */
        const canvas = name => element(`${name}-plot`, HTMLCanvasElement);
        plot(canvas("rate"), samples.map(({rate}) => [rate]), ["#5cd6b0"], 30);
        plot(canvas("bitrate"), samples.map(({bitrate}) => [bitrate]), ["#7f9cf5"], 1e6);
        plot(canvas("delay"), samples.map(sample => sample.delays ?? []),
             STAGES.map(({colour}) => colour), 10);
    }
}
