// Builds the page from nodes. Nothing here parses HTML, so text from anywhere stays text.

export const find = (selector, within = document) => within.querySelector(selector);

/** A new element. `aria-*` and `role` are set as attributes, the rest as properties. */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "role" || name.startsWith("aria-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** Leaves equal text alone, so that a screen reader does not announce it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** A group of radio buttons for `choices` of `{ id, label }`, which arrow keys move through. */
export function radios(name, choices, chosen, onChoose) {
  return choices.map(({ id, label }) => {
    const input = { type: "radio", name, id: `${name}-${id}`, checked: id === chosen };
    return element(
      "label",
      {},
      element("input", { ...input, onchange: () => onChoose(id) }),
      element("span", {}, label),
    );
  });
}

/** A mark in the colour and stroke of a curve. */
export function swatch(colour, dash = "solid") {
  const node = element("i", { className: `swatch ${dash}` });
  node.style.color = colour;
  return node;
}

/** Runs `rebuild`, then returns the keyboard's focus to the control that took the focused one's place. */
export function keepingFocus(rebuild) {
  const id = document.activeElement?.id;
  rebuild();
  if (id) document.getElementById(id)?.focus({ preventScroll: true });
}
