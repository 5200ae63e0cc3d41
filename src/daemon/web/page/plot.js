// A small chart of the recent past, in stacked bands, with the newest on the right.

export const PLOT_LENGTH = 60;
const HEADROOM = 1.15;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number[][]} samples each with a value for every colour
 * @param {string[]} colours from the bottom up
 * @param {number} least the top of the scale is never lower, so that noise stays small
 */
export function plot(canvas, samples, colours, least) {
    const width = canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const tops = samples.map(values => {
        let sum = 0;
        return values.map(value => sum += value);
    });
    const most = Math.max(least, ...tops.flat()) * HEADROOM;
    /** @param {number} index */
    const x = index => Math.round((PLOT_LENGTH - samples.length + index) * width / PLOT_LENGTH);
    /** @param {number} value */
    const y = value => Math.round(height * (1 - value / most));

    tops.forEach((bands, index) => bands.forEach((top, band) => {
        context.fillStyle = colours[band];
        context.fillRect(x(index), y(top),
                         x(index + 1) - x(index) - 1, y(bands[band - 1] ?? 0) - y(top));
    }));
}
