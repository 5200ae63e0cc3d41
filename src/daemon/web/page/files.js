// The panel of files: takes what is dropped or chosen, lists the host's downloads folder, and shows
// how each transfer is doing.

import {create, element, showRows, toast} from "./dom.js";
import {on, onDisconnected, send} from "./messages.js";
import {offerPanel, showPanel} from "./panels.js";
import {Transfer, startTransfers} from "./transfer.js";

/** @typedef {{name: string, size: number}} HostFile */

const UNITS = ["B", "kB", "MB", "GB", "TB"];

/** Why files cannot be sent now, or "". */
let obstacle = "There is no connection";

/** @param {number} bytes */
function describeSize(bytes) {
    const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), UNITS.length - 1);
    return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${UNITS[power]}`;
}

/** @param {Transfer} transfer */
function describeTransfer({state, file, done, size, detail}) {
    return {waiting: "Waiting", running: `${describeSize(done)} of ${describeSize(size)}`,
            done: file ? "Uploaded" : "Downloaded", cancelled: "Cancelled",
            failed: `Failed: ${detail}`}[state];
}

function refresh() {
    if (!element("files-panel").hidden && !obstacle)
        send({type: "list"});
}

/**
 * A transfer with a row of its own, not yet started.
 * @param {File | HostFile} file
 */
function addTransfer(file) {
    const name = create("span", {className: "name"}), words = create("small");
    const bar = create("progress", {ariaLabel: file.name});
    const cancel = create("button", {className: "plain"}, "Cancel");
    const row = create("li", {}, name, cancel, bar, words);
    const transfer = new Transfer(file, ({state, done, size}) => {
        row.dataset.state = state;
        name.textContent = name.title = transfer.name;
        words.textContent = describeTransfer(transfer);
        bar.value = done / Math.max(size, 1);
        bar.hidden = cancel.hidden = state !== "waiting" && state !== "running";
        if (bar.hidden && element("files-panel").hidden)
            toast(`${transfer.name}: ${words.textContent}`);
        if (state === "done" && transfer.file)
            refresh();
    });
    cancel.addEventListener("click", () => transfer.cancel());
    element("transfers").append(row);
    return transfer;
}

/**
 * The rows of those that have ended make way.
 * @param {(File | HostFile)[]} files
 * @param {File[]} [folders]
 */
function begin(files, folders = []) {
    if (obstacle)
        return toast(obstacle);
    for (const bar of element("transfers").querySelectorAll("progress[hidden]"))
        bar.closest("li")?.remove();
    showPanel("files", true);
    for (const folder of folders)
        addTransfer(folder).end("failed", "it is a folder, so pack it into one file first");
    for (const file of files)
        addTransfer(file).start();
}

/** @param {HostFile} file */
function fileRow(file) {
    const button = create("button", {className: "plain"}, "Download");
    button.addEventListener("click", () => begin([file]));
    return create("li", {}, create("span", {className: "name", title: file.name}, file.name),
                  describeSize(file.size), button);
}

/** @param {{files?: HostFile[], folder?: string, more?: number, detail?: string}} listing */
function showListing({files = [], folder, more, detail}) {
    showRows("host-files", files, fileRow);
    element("folder").textContent = detail ? `Failed: ${detail}`
        : !files.length ? `There is no file in ${folder}.`
        : `In ${folder}, newest first${more ? `, without the ${more} oldest` : ""}:`;
}

/** @param {DragEvent} event */
function onDrag(event) {
    if (!event.dataTransfer?.types.includes("Files"))
        return;
    event.preventDefault(); // or the browser would leave the desktop to show the file
    if (event.type !== "drop")
        return;
    /** @type {File[]} */
    const files = [];
    /** @type {File[]} */
    const folders = [];
    for (const item of event.dataTransfer.items) {
        const file = item.getAsFile();
        if (file)
            (item.webkitGetAsEntry()?.isDirectory ? folders : files).push(file);
    }
    begin(files, folders);
}

export function startFiles() {
    const chooser = element("upload-chooser", HTMLInputElement);
    startTransfers();
    addEventListener("dragover", onDrag);
    addEventListener("drop", onDrag);
    element("files-panel").addEventListener("toggle", refresh);
    element("files-refresh").addEventListener("click", refresh);
    element("upload").addEventListener("click", () => chooser.click());
    chooser.addEventListener("change", () => {
        begin([...chooser.files ?? []]);
        chooser.value = "";
    });

    on("files", showListing);
    on("access", ({files}) => {
        obstacle = files ? "" : "This desktop takes no files from you";
        offerPanel("files", files);
        refresh();
    });
    on("page:refused", () => offerPanel("files", false));
    onDisconnected(() => { obstacle = "There is no connection"; });
}
