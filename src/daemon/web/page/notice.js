// Says why there is no picture, and what to do about it.

import {element} from "./dom.js";

/**
 * @typedef {object} Notice
 * @property {"busy" | "patient" | "stuck"} tone
 * @property {string} title
 * @property {string} text
 * @property {string} [code] to copy
 * @property {"link" | "retry"} [offers]
 */

const PORT = location.port || "80";

/** @satisfies {Record<string, Notice>} */
const NOTICES = {
    connecting: {tone: "busy", title: "Connecting", text: `To ${location.host}`},
    starting: {tone: "busy", title: "Connected", text: "The picture is on its way."},
    waiting: {tone: "patient", title: "Waiting for the desktop",
              text: "The picture will appear by itself."},
    reconnecting: {tone: "patient", title: "Reconnecting", offers: "retry",
                   text: `No answer from ${location.host}. This page keeps trying.`},
    full: {tone: "patient", title: "Too many viewers", offers: "retry",
           text: "This page gets in when one of them leaves."},
    noToken: {tone: "patient", title: "This desktop needs its link", offers: "link",
              text: "A bookmark works once you have chosen Remember under People. If the desktop "
                  + "is yours, this prints the link on the host:", code: "punktd link"},
    wrongToken: {tone: "stuck", title: "This link does not work", offers: "link",
                 text: "It may be cut short, expired, replaced or withdrawn. Get a "
                     + "new one from whoever gave it to you."},
    rotated: {tone: "stuck", title: "This link has been replaced", offers: "link",
              text: "To get the new one, run this on the host:", code: "punktd link"},
    revoked: {tone: "stuck", title: "Your access has ended", offers: "link",
              text: "For a new link, ask whoever invited you."},
    expired: {tone: "stuck", title: "This link has expired", offers: "link",
              text: "For a new one, ask whoever invited you."},
    forgotten: {tone: "patient", title: "This browser is no longer remembered", offers: "link",
                text: "It needs a link to get in again."},
    undecodable: {tone: "stuck", title: "This browser cannot decode the picture",
                  text: "Try another browser, or put this in the host’s host.conf:",
                  code: "[video]\ncodec = h264\nchroma = 420\ndepth = 8"},
    insecure: {tone: "stuck", title: "This address is not secure",
               text: "Browsers decode video only on https and on localhost. Open the link that "
                   + `“punktd link” prints, or make a tunnel and open localhost:${PORT}:`,
               code: `ssh -L ${PORT}:localhost:${PORT} ${location.hostname}`},
    unsupported: {tone: "stuck", title: "This browser cannot decode video",
                  text: "It lacks WebCodecs. Use a current Chrome, Edge, Firefox or Safari."},
};

/** @typedef {keyof typeof NOTICES} NoticeKind */

/**
 * @param {NoticeKind | null} kind null for none
 * @param {string} [detail] a sentence to go first
 */
export function showNotice(kind, detail) {
    const area = element("notice");
    area.hidden = !kind;
    area.dataset.kind = kind ?? "";
    document.title = `${kind ? NOTICES[kind].title : location.hostname} · punktd`;
    if (!kind)
        return;
    /** @type {Notice} */
    const {tone, title, text, code = "", offers} = NOTICES[kind];
    area.dataset.tone = tone;
    element("notice-title").textContent = title;
    element("notice-text").textContent = detail ? `${detail}\n${text}` : text;
    element("notice-code").textContent = code;
    element("notice-code").hidden = !code;
    element("retry").hidden = offers !== "retry";
    element("link-form").hidden = offers !== "link";
    if (offers === "link")
        element("link").focus();
}
