// Lays out the controls that a setup calls for.

import { references } from "./cards.js";
import { element, find, radios } from "./dom.js";
import { numberField, selectField, switchField } from "./field.js";
import { scientific } from "./format.js";
import { chosenQuantities } from "./quantities.js";

const twice = (value) => [value, value];

export const group = (title, ...fields) => element("fieldset", {}, element("legend", {}, title), ...fields);

/**
 * `actions.set(name, text)` changes a value, and `actions.choose(changes)` something that the
 * controls themselves depend on. `actions.open(model)` starts afresh.
 */
export function buildControls(setup, view, actions) {
  const { state, card } = setup;
  const number = (field) =>
    numberField(field, state.get(field.name), (text) => actions.set(field.name, text));
  const swept = view.swept?.(setup);
  const free = setup.parameters.filter((parameter) => parameter !== swept && !parameter.fixed);
  const fixed = setup.parameters.filter((parameter) => parameter.fixed);
  const own = setup.cards.every((other) => other.tolerance === card.tolerance)
    ? scientific(card.tolerance)
    : "";
  const tolerance = { name: "tolerance", summary: own ? "" : "if not their own", unit: "", default: own };
  const verify = (on) => actions.set("verify", on ? "true" : "");

  find("#pickers").replaceChildren(...pickers(setup, actions));
  find("#controls").replaceChildren(
    ...(view.controls?.(setup, number, actions) ?? []),
    switchField("verify", "Cross-check with odeint", setup.verify, verify),
    group("Parameters", ...[...free, ...fixed].map(number)),
    group("Times and accuracy", ...[...setup.times, tolerance].map(number)),
  );
  const { choices, chosen } = chosenQuantities(setup, view);
  find("#show").replaceChildren(...radios("show", choices, chosen.id, (id) => actions.set("_show", id)));
}

function pickers({ catalog, card, models }, actions) {
  const systems = [...new Set(catalog.map((other) => other.system))];
  const options = [...new Set([...references(catalog, card.system), ...models])].map(twice);
  const openSystem = (system) => actions.open(references(catalog, system)[0]);
  const picker = (name, label, chosen) =>
    selectField(name, label, options, chosen, (model) => actions.choose({ [name]: model }));
  return [
    selectField("_system", "System", systems.map(twice), card.system, openSystem),
    picker("model", "Model", models[0]),
    ...models.slice(1).map((other) => picker("_other", "Against", other)),
  ];
}
