// The token comes after # in the link. It moves to the tab's storage, where a reload finds it and
// a screenshot or a bookmark does not.

const KEY = "punktd-token";

/** The token in the address, else the one that this tab had before, else "". */
export function takeToken() {
    const fresh = location.hash.slice(1).trim();
    try {
        if (fresh) {
            sessionStorage.setItem(KEY, fresh);
            history.replaceState(null, "", location.pathname + location.search);
        }
        return sessionStorage.getItem(KEY) ?? "";
    } catch {
        // Storage is blocked, so the address has to keep it.
        return fresh;
    }
}

/**
 * Puts a token into the address, as opening its link would.
 * @param {string} text a whole link, or the token alone
 */
export function enterToken(text) {
    location.replace(`#${text.slice(text.indexOf("#") + 1).trim()}`);
}
