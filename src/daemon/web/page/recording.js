// The owner's panel that starts and stops a recording on the host, and saves a replay or a
// screenshot there.

import {element, toast} from "./dom.js";
import {on, onDisconnected, send} from "./messages.js";
import {offerPanel} from "./panels.js";

/**
 * @typedef {{recording: string | null, trouble: string | null, replay: boolean}} Recorder
 * @typedef {"start" | "stop" | "replay" | "screenshot"} Action
 */

const SAVED = {
    stop: "Saved the recording as",
    replay: "Saved the replay as",
    screenshot: "Saved the screenshot as",
};

let isRecording = false;
let isAsking = false;

/** @param {Recorder} recorder */
function showRecorder({recording, trouble, replay}) {
    isRecording = recording !== null;
    element("recording").classList.toggle("running", isRecording);
    element("recording").ariaLabel = isRecording ? "Recording: running" : "Recording";
    element("record").textContent = isRecording ? "Stop recording" : "Start recording";
    element("replay").hidden = !replay;
    element("recording-state").textContent = !isRecording ? "Files are saved on the host."
        : trouble ? `The recording has trouble: ${trouble}` : `Recording to ${recording}`;
}

/** @param {Action} action */
function ask(action) {
    if (isAsking)
        return;
    isAsking = true;
    element("recording-outcome").textContent = action === "start" ? "Starting…" : "Saving…";
    send({type: "record", name: action});
}

/** @param {string} text */
function showOutcome(text) {
    isAsking = false;
    element("recording-outcome").textContent = text;
}

export function startRecording() {
    element("record").addEventListener("click", () => ask(isRecording ? "stop" : "start"));
    element("replay").addEventListener("click", () => ask("replay"));
    element("screenshot").addEventListener("click", () => ask("screenshot"));
    on("recorder", showRecorder);
    on("recorded", (/** @type {{action: Action, path: string}} */ {action, path}) => {
        const text = action === "start" ? "" : `${SAVED[action]} ${path}`;
        showOutcome(text);
        if (text && element("recording-panel").hidden)
            toast(text);
    });
    on("refused", ({detail}) => isAsking && showOutcome(`Not done: ${detail}`));
    on("access", ({owner}) => offerPanel("recording", owner));
    on("page:refused", () => offerPanel("recording", false));
    onDisconnected(() => showOutcome(""));
}
