// The panels beside the picture. The button NAME of the toolbar opens and closes NAME-panel, which
// gets a `toggle` event each time.

import {element, isPressed, neverTakeFocus, setPressed} from "./dom.js";

/**
 * @param {string} name
 * @param {boolean} shown
 */
export function showPanel(name, shown) {
    const panel = element(`${name}-panel`);
    if (panel.hidden === !shown)
        return;
    if (!shown && panel.contains(document.activeElement))
        element("picture").focus();
    panel.hidden = !shown;
    setPressed(element(name), shown);
    panel.dispatchEvent(new Event("toggle"));
    if (shown)
        panel.scrollIntoView({block: "nearest"});
}

/**
 * Shows or hides the button. The panel closes with it.
 * @param {string} name
 * @param {boolean} offered
 */
export function offerPanel(name, offered) {
    element(name).hidden = !offered;
    if (!offered)
        showPanel(name, false);
}

export function attachPanels() {
    for (const button of document.querySelectorAll("#toolbar [aria-controls]")) {
        const panel = element(`${button.id}-panel`);
        button.addEventListener("click", () => {
            showPanel(button.id, !isPressed(button));
            panel.querySelector("textarea")?.focus();
        });
        panel.querySelector(".close")?.addEventListener("click", () => showPanel(button.id, false));
    }
    neverTakeFocus(element("statistics-panel"));
}
