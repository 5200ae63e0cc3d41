// Carries messages between the connection and the other modules, so that neither knows the other.

/** @import {HostState, Message} from "./protocol.js" */

/** @type {Map<string | number, ((message: any) => void)[]>} */
const handlers = new Map();
/** @type {(() => object)[]} */
const helloParts = [];

/**
 * Subscribes to a text message by its type, or to a binary one, as an ArrayBuffer, by its kind.
 * @param {string | number} type
 * @param {(message: any) => void} handler
 */
export function on(type, handler) {
    handlers.set(type, [...handlers.get(type) ?? [], handler]);
}

/**
 * @param {string | number} type
 * @param {unknown} message
 */
export function deliver(type, message) {
    for (const handler of handlers.get(type) ?? [])
        handler(message);
}

/**
 * Subscribes to the host's state while there is a picture, and to null while there is none.
 * @param {(state: HostState | null) => void} handler
 */
export function onShown(handler) {
    on("page:shown", handler);
}

/**
 * Subscribes to the end of a connection: the host has forgotten all that it was told.
 * @param {() => void} handler
 */
export function onDisconnected(handler) {
    on("page:disconnected", handler);
}

/**
 * Left out while there is no connection.
 * @param {Message | Uint8Array} message
 */
export function send(message) {
    deliver("page:send", message);
}

/** @param {() => object} part gives some fields of each `hello` */
export function addToHello(part) {
    helloParts.push(part);
}

export function helloFields() {
    return Object.assign({}, ...helloParts.map(part => part()));
}
