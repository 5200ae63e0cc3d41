// Starts the viewer, if this browser can run it.

import {element, onSubmit} from "./dom.js";
import {startFiles} from "./files.js";
import {Gamepads} from "./gamepads.js";
import {Microphone} from "./microphone.js";
import {showNotice} from "./notice.js";
import {startPeople} from "./people.js";
import {startRecording} from "./recording.js";
import {enterToken, takeToken} from "./token.js";
import {decodableFormats} from "./video.js";
import {Viewer} from "./viewer.js";

/** @param {VisualViewport} viewport */
function stayAboveKeyboard(viewport) {
    viewport.addEventListener("resize", () => {
        const height = viewport.height * viewport.scale;
        const isCovered = height < innerHeight - 1;
        document.body.style.setProperty("--height", isCovered ? `${height}px` : null);
    });
}

async function start() {
    takeToken();
    if (!isSecureContext)
        return showNotice("insecure");
    if (!("VideoDecoder" in window))
        return showNotice("unsupported");
    if (visualViewport)
        stayAboveKeyboard(visualViewport);

    const viewer = new Viewer(await decodableFormats());
    startFiles();
    startPeople();
    startRecording();
    new Microphone();
    new Gamepads();
    const link = element("link", HTMLInputElement);
    onSubmit("link-form", () => {
        enterToken(link.value);
        link.value = "";
    });
    element("retry").addEventListener("click", () => viewer.retry());
    addEventListener("online", () => viewer.retry());
    addEventListener("hashchange", () => viewer.connect());
    viewer.connect();
}

start();
