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

/** @type {WeakMap<Element, string>} */
const listed = new WeakMap();

/**
 * Fills a list. A row whose item is unchanged stays, and so keeps the focus, or a click that has
 * begun.
 * @template Item
 * @param {string} id
 * @param {Item[]} items
 * @param {(item: Item) => Element} rowFor
 */
export function showRows(id, items, rowFor) {
    const list = element(id), texts = items.map(item => JSON.stringify(item));
    for (const row of [...list.children]) {
        if (!texts.includes(listed.get(row) ?? ""))
            row.remove();
    }
    texts.forEach((text, index) => {
        const present = list.children.item(index);
        if (!present || listed.get(present) !== text)
            listed.set(list.insertBefore(rowFor(items[index]), present), text);
    });
    while (list.children.length > items.length)
        list.lastElementChild?.remove();
}

/**
 * @param {string} id
 * @param {() => unknown} action
 */
export function onSubmit(id, action) {
    element(id).addEventListener("submit", event => {
        event.preventDefault();
        action();
    });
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
