// What a viewer with control chooses for its own picture, and the panel for that. An empty choice
// leaves it to the host.

import {Cursor} from "./cursor.js";
import {create, element} from "./dom.js";
import {addToHello, on, onDisconnected, onShown, send} from "./messages.js";
import {offerPanel} from "./panels.js";
import {describeFormat} from "./protocol.js";
import {recall, remember} from "./storage.js";

/** @import {Format} from "./protocol.js" */
/** @import {Room, Stage} from "./stage.js" */

// Text on a monitor that is this high is too small at a scale of 1.
const DENSE_HEIGHT = 2160;

/** @param {string} name */
const menu = name => element(`choose-${name}`, HTMLSelectElement);

export class Settings {
    #cursor;
    // A monitor stays chosen while it is not on the menu.
    #monitor = recall("monitor") ?? "";
    #told = "";

    /**
     * @param {Stage} stage
     * @param {() => void} sizeChanged
     */
    constructor(stage, sizeChanged) {
        this.#cursor = new Cursor(stage, () => this.#tell());
        for (const name of ["size", "fps", "bitrate", "chroma", "cursor"]) {
            menu(name).value = recall(name) ?? "";
            menu(name).selectedIndex = Math.max(0, menu(name).selectedIndex);
            menu(name).addEventListener("change", () => this.#choose(name));
        }
        menu("size").addEventListener("change", sizeChanged);
        menu("monitor").addEventListener("change", () => {
            this.#monitor = menu("monitor").value;
            this.#choose("monitor");
        });

        addToHello(() => {
            this.#told = JSON.stringify(this.#fields());
            return {settings: this.#fields()};
        });
        on("monitors", ({list, shown}) => this.#listMonitors(list, shown));
        onDisconnected(() => this.#listMonitors([], ""));
        // There is no choice on a desktop that paints the pointer in.
        element("cursor-field").hidden = !menu("cursor").value;
        on("cursor", () => { element("cursor-field").hidden = false; });
        on("format", (/** @type {Format} */ format) => {
            element("settings-now").textContent =
                `Now ${format.width} × ${format.height} · ${describeFormat(format)}`;
        });
        onShown(state => {
            if (state?.state !== "streaming")
                return;
            offerPanel("settings", state.role === "control");
            menu("size").options[0].text = state.resize ? "Fit the window" : "Default";
        });
    }

    /** @returns {Room | null} null to fit the window */
    get size() {
        const [width, height] = menu("size").value.split("x").map(Number);
        return height ? {width, height, scale: height < DENSE_HEIGHT ? 1 : 2} : null;
    }

    /** @param {{chroma: number}[]} decodes the formats that this browser can decode */
    offerFormats(decodes) {
        for (const option of [...menu("chroma").options].filter(({value}) => value))
            option.disabled = !decodes.some(({chroma}) => chroma === Number(option.value));
    }

    #fields() {
        return {
            monitor: this.#monitor,
            width: this.size?.width,
            height: this.size?.height,
            fps: Number(menu("fps").value),
            bitrate: Number(menu("bitrate").value),
            chroma: Number(menu("chroma").value),
            cursor: !menu("cursor").value && this.#cursor.canDraw,
        };
    }

    /** @param {string} name */
    #choose(name) {
        remember(name, menu(name).value);
        this.#tell();
    }

    #tell() {
        const fields = this.#fields(), before = this.#told;
        this.#told = JSON.stringify(fields);
        if (this.#told !== before)
            send({type: "settings", ...fields});
    }

    /**
     * @param {string[]} list empty if there is no choice
     * @param {string} shown
     */
    #listMonitors(list, shown) {
        element("monitor-field").hidden = !list.length;
        menu("monitor").replaceChildren(...list.map(name => create("option", {value: name}, name)));
        menu("monitor").value = shown;
    }
}
