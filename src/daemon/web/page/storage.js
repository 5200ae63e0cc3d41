// What this browser remembers of the user's choices for this host. A browser that is told to keep
// no site data throws, and a choice then lasts as long as the page.

/**
 * @param {string} name
 * @returns {string | null}
 */
export function recall(name) {
    try {
        return localStorage.getItem(name);
    } catch {
        return null;
    }
}

/**
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
    try {
        localStorage.setItem(name, value);
    } catch (error) {
        console.warn(`The choice of ${name} is not remembered:`, error);
    }
}
