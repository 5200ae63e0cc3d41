// What this page gets in with: a link's token, or the key of a remembered browser. It signs the
// host's challenge with either, and sends neither, since another program may have the host's port.

import {dropToken, takeToken} from "./token.js";

/**
 * @typedef {object} Credential
 * @property {{link: string} | {key: string}} claim says which one it is
 * @property {(text: Uint8Array<ArrayBuffer>) => Promise<ArrayBuffer>} sign
 */

const ECDSA = {name: "ECDSA", namedCurve: "P-256", hash: "SHA-256"};
const HMAC = {name: "HMAC", hash: "SHA-256"};
const STORE = "keys", RECORD = "browser";

/** @param {string} text */
const bytesOf = text => new TextEncoder().encode(text);

/** @param {ArrayBuffer} buffer */
function hex(buffer) {
    return Array.from(new Uint8Array(buffer), byte => byte.toString(16).padStart(2, "0"))
        .join("").toUpperCase();
}

/**
 * IndexedDB is the one storage that can hold a key which scripts cannot read.
 * @param {(store: IDBObjectStore) => IDBRequest} use
 * @returns {Promise<any>} the request's result, once that is on the disk
 */
function withStore(use) {
    return new Promise((resolve, reject) => {
        const opening = indexedDB.open("punktd");
        opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
        opening.onerror = () => reject(opening.error);
        opening.onsuccess = () => {
            try {
                const transaction = opening.result.transaction(STORE, "readwrite");
                const request = use(transaction.objectStore(STORE));
                transaction.oncomplete = () => resolve(request.result);
                transaction.onabort = () => reject(transaction.error);
            } catch (error) {
                reject(error);
            }
            opening.result.close();
        };
    });
}

/** @returns {Promise<CryptoKeyPair | undefined>} */
function storedKeys() {
    return withStore(store => store.get(RECORD)).catch(() => undefined);
}

/** @param {CryptoKeyPair} keys */
async function publicKeyOf(keys) {
    return hex(await crypto.subtle.exportKey("raw", keys.publicKey));
}

/** Makes this browser's key unless it has one, and gives its public half. It needs storage. */
export async function keepKey() {
    const keys = await storedKeys() ?? await crypto.subtle.generateKey(ECDSA, false, ["sign"]);
    await withStore(store => store.put(keys, RECORD));
    return publicKeyOf(keys);
}

/**
 * A link that this tab has opened comes first.
 * @returns {Promise<Credential | null>}
 */
export async function findCredential() {
    const token = takeToken();
    if (token) {
        const secret = await crypto.subtle.importKey("raw", bytesOf(token), HMAC, false, ["sign"]);
        return {claim: {link: hex(await crypto.subtle.digest("SHA-256", bytesOf(token)))},
                sign: text => crypto.subtle.sign(HMAC, secret, text)};
    }
    const keys = await storedKeys();
    return keys ? {claim: {key: await publicKeyOf(keys)},
                   sign: text => crypto.subtle.sign(ECDSA, keys.privateKey, text)} : null;
}

/** A link that was refused must not keep a remembered browser out of this tab. */
export async function preferKey() {
    if (await storedKeys())
        dropToken();
}

/**
 * The message that answers a challenge.
 * @param {Credential} credential
 * @param {string} nonce
 * @param {number} began when the connection did, by performance.now()
 */
export async function prove({claim, sign}, nonce, began) {
    const age = Math.ceil(performance.now() - began);
    // Anything else could smuggle in another age.
    const text = `punktd ${String(nonce).replace(/[^0-9A-F]/g, "")} ${age}`;
    return {type: "prove", ...claim, age, proof: hex(await sign(bytesOf(text)))};
}
