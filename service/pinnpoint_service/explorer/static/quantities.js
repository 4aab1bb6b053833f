// What the main chart can show of a system: positions, velocities, or one against the other.

import { positions, velocities } from "./cards.js";
import { withUnit } from "./format.js";

export const TIME = "t (s)";

/** An axis title for outputs, which may differ in unit. */
export function axisTitle(outputs) {
  const names = (unit) => outputs.filter((output) => output.unit === unit).map((output) => output.name);
  const units = [...new Set(outputs.map((output) => output.unit))];
  return units.map((unit) => withUnit(names(unit).join(", "), unit)).join(", ");
}

/**
 * The choices, each of outputs `y` against outputs `x` or else time, and the one in force.
 * A view that colours by run can show only one coordinate at a time.
 */
export function chosenQuantities({ card, state }, view) {
  const [x, v] = [positions(card), velocities(card)];
  const choices =
    view.colourByRun && x.length > 1
      ? card.outputs.map((output) => ({ id: output.name, label: output.name, y: [output] }))
      : [
          { id: "position", label: "Position", y: x },
          { id: "velocity", label: "Velocity", y: v },
          { id: "phase", label: "Phase", x, y: v },
        ];
  return { choices, chosen: choices.find(({ id }) => id === state.get("_show")) ?? choices[0] };
}

/** One curve for each chosen output of a run, or of its cross-check. `style(output, index)` dresses it. */
export function curves({ x, y }, t, source, style) {
  return y.map((output, index) => ({
    x: x ? source.values(x[index].name) : t,
    y: source.values(output.name),
    ...style(output, index),
  }));
}

export const axes = ({ x, y }) => ({ x: { title: x ? axisTitle(x) : TIME }, y: { title: axisTitle(y) } });
