// The panel of people. Everyone can have their browser remembered there; the owner also sees who is
// watching and who has access, and invites and removes them.

import {keepKey} from "./credential.js";
import {create, element, onSubmit, showRows, toast} from "./dom.js";
import {on, onDisconnected, send} from "./messages.js";
import {offerPanel} from "./panels.js";
import {dropToken} from "./token.js";

/** @import {Message} from "./protocol.js" */

/**
 * @typedef {{name: string | null, owner: boolean, remembered: boolean, files: boolean,
 *            expires: number | null}} Access
 * @typedef {{name: string | null, kind: Device["kind"] | null, link: string | null,
 *            address: string, role: Role, you: boolean}} Watcher
 * @typedef {{name: string, kind: "link" | "browser" | "moonlight", rights: Role,
 *            connected: boolean, last_seen: number | null, expires: number | null,
 *            link: string | null}} Device
 * @typedef {"control" | "view"} Role
 */

const ROLES = {control: "full control", view: "view only"};
const KINDS = {link: "Link", browser: "Browser", moonlight: "Moonlight"};
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** @param {number} seconds since 1970 */
function when(seconds) {
    return new Date(seconds * 1000).toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
}

/** Such as "Firefox on Android". Each also claims to be those that follow it. */
function describeBrowser() {
    /** @param {string[]} names */
    const first = names => names.find(name => navigator.userAgent.includes(name));
    const browser = first(["Edg", "Firefox", "Chrome", "Safari"])?.replace("Edg", "Edge");
    const system = first(["Android", "iPhone", "iPad", "Mac", "Windows", "Linux"]);
    return (browser ?? "Browser") + (system ? ` on ${system}` : "");
}

/**
 * A button for what cannot be undone: it takes a second click.
 * @param {string} label
 * @param {string} question
 * @param {Message} message
 */
function finalButton(label, question, message) {
    const button = create("button", {className: "plain"}, label);
    button.addEventListener("click", () => {
        if (button.textContent === question)
            send(message);
        button.textContent = question;
    });
    button.addEventListener("blur", () => { button.textContent = label; });
    return button;
}

/**
 * @param {string} name
 * @param {(string | false | null | 0)[]} facts
 * @param {HTMLElement[]} buttons
 */
function row(name, facts, ...buttons) {
    return create("li", {}, create("span", {className: "name", title: name}, name), ...buttons,
                  create("small", {}, facts.filter(Boolean).join(" · ")));
}

/** @param {string} name */
const removeButton = name => finalButton("Remove", "For good?", {type: "revoke", name});

/**
 * A guest's browser has a name of the guest's choice, and its link would let them in again. So it
 * is the link that is shown and removed.
 * @param {Watcher} watcher
 */
function watcherRow({name, kind, link, address, role, you}) {
    const facts = [kind === "browser" && name, address, ROLES[role]];
    if (you)
        return row("You", facts);
    if (link)
        return row(link, facts, removeButton(link));
    if (name && (kind !== "browser" || role === "control"))
        return row(name, facts.slice(1), removeButton(name));
    if (role === "control")
        return row("Your link", [...facts, "“punktd link --rotate” replaces it"]);
    return row("The view-only link", facts,
               finalButton("Remove", "All who have it?", {type: "rotate"}));
}

/** @param {Device} device */
function deviceRow({name, kind, rights, connected, last_seen: seen, expires, link}) {
    return row(name, [link ? `${KINDS[kind]} of ${link}` : KINDS[kind], ROLES[rights],
                      connected ? "here now" : seen ? `seen ${when(seen)}` : "not used yet",
                      expires && `until ${when(expires)}`], removeButton(name));
}

/** @param {{name: string, url: string}} invited */
function showInvitation({name, url}) {
    // The host does not know of a proxy in front of it, and this page does not know of a tunnel.
    const link = LOOPBACK.test(location.hostname) ? new URL(url)
        : new URL(new URL(url).hash, location.href);
    const reach = LOOPBACK.test(link.hostname) ? " It works on the host or through a tunnel." : "";
    element("invitation").hidden = false;
    element("invitation-text").textContent = `Send this to ${name}.${reach}`;
    element("invitation-link", HTMLInputElement).value = link.href;
    element("invitation-link", HTMLInputElement).select();
    element("invite-name", HTMLInputElement).value = "";
}

/** @param {Access} access */
function showAccess({name, owner, remembered, expires}) {
    const until = expires ? ` Your access ends ${when(expires)}.` : "";
    if (remembered)
        dropToken();
    element("owner-tools").hidden = !owner;
    element("remember-form").hidden = remembered;
    element("forget").hidden = !remembered;
    element("remember-text").textContent = (remembered
        ? `It is remembered as “${name}”, so a bookmark opens the desktop.`
        : "If it is yours, have it remembered: a bookmark then opens the desktop.") + until;
    offerPanel("people", true);
}

async function remember() {
    const name = element("remember-name", HTMLInputElement).value.trim();
    try {
        send({type: "remember", name, key: await keepKey()});
    } catch {
        toast("This browser keeps no data for this site, so it cannot be remembered");
    }
}

function invite() {
    send({type: "invite", name: element("invite-name", HTMLInputElement).value.trim(),
          control: element("invite-rights", HTMLSelectElement).value === "control",
          seconds: Number(element("invite-seconds", HTMLSelectElement).value)});
}

function copyInvitation() {
    navigator.clipboard.writeText(element("invitation-link", HTMLInputElement).value)
        .then(() => toast("Copied the link"), () => toast("The browser does not allow copying"));
}

export function startPeople() {
    const panel = element("people-panel");
    let isOwner = false;
    const watch = () => isOwner && send({type: "people", on: !panel.hidden});
    element("remember-name", HTMLInputElement).value = describeBrowser();
    panel.addEventListener("toggle", watch);
    onSubmit("remember-form", remember);
    onSubmit("invite-form", invite);
    element("forget").addEventListener("click", () => send({type: "forget"}));
    element("invitation-copy").addEventListener("click", copyInvitation);

    on("access", (/** @type {Access} */ access) => {
        isOwner = access.owner;
        showAccess(access);
        if (!panel.hidden)
            watch();
    });
    on("people", (/** @type {{watching: Watcher[], known: Device[]}} */ {watching, known}) => {
        showRows("watching", watching, watcherRow);
        showRows("known", known, deviceRow);
        element("known-title").hidden = !known.length;
    });
    on("invited", showInvitation);
    on("refused", ({detail}) => toast(`Not done: ${detail}`));
    on("page:refused", () => offerPanel("people", false));
    onDisconnected(() => element("watching").replaceChildren());
}
