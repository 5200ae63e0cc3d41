// Small helpers for the document. Text only ever goes in through textContent.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [kind]
 * @returns {T}
 */
export function element(id, kind) {
    const found = document.getElementById(id);
    if (!(found instanceof (kind ?? HTMLElement)))
        throw new Error(`the page has no such #${id}`);
    return /** @type {T} */ (found);
}

/**
 * A new element. Children that are strings become text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {(Node | string)[]} children
 */
export function create(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
}

/** @param {Element} button */
export function isPressed(button) {
    return button.getAttribute("aria-pressed") === "true";
}

/**
 * @param {Element} button
 * @param {boolean} pressed
 */
export function setPressed(button, pressed) {
    button.setAttribute("aria-pressed", String(pressed));
}

/**
 * Clicks in here leave the keyboard where it is.
 * @param {HTMLElement} area
 */
export function neverTakeFocus(area) {
    area.addEventListener("mousedown", event => event.preventDefault());
}

const TOAST_MS = 4000;
let toastTimer = 0;

/**
 * Shows a line for a moment.
 * @param {string} text
 */
export function toast(text) {
    const line = element("toast");
    line.hidden = false;
    line.textContent = text;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => { line.hidden = true; }, TOAST_MS);
}
