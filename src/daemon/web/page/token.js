// The token comes after # in the link. It moves to the tab's storage, where a reload finds it and
// a screenshot or a bookmark does not.

const KEY = "punktd-token";

/**
 * Mail and chat programs put links in quotes and brackets, and escape their #.
 * @param {string} text a whole link, or the token alone
 */
function tokenIn(text) {
    const plain = text.replace(/%(?:25)*([0-9a-f]{2})/gi,
                               (_, code) => String.fromCharCode(parseInt(code, 16)));
    return plain.slice(plain.indexOf("#") + 1).match(/[0-9a-z]+/i)?.[0] ?? "";
}

/** The address without a token. */
function bareAddress() {
    return location.pathname.replace(/%23.*/, "") + location.search;
}

/** The token in the address, else the one that this tab had before, else "". */
export function takeToken() {
    const fresh = tokenIn(location.hash || (location.pathname.match(/%23.*/)?.[0] ?? ""));
    try {
        if (fresh) {
            sessionStorage.setItem(KEY, fresh);
            history.replaceState(null, "", bareAddress());
        }
        return sessionStorage.getItem(KEY) ?? "";
    } catch {
        // Storage is blocked, so the address has to keep it.
        return fresh;
    }
}

/** For a browser that has a key now, and so has storage. */
export function dropToken() {
    sessionStorage.removeItem(KEY);
}

/**
 * Puts a token into the address, as opening its link would.
 * @param {string} text a whole link, or the token alone
 */
export function enterToken(text) {
    location.replace(`#${tokenIn(text) || "none"}`);
}
