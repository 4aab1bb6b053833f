// One model, one set of parameters.
//
// A view gives the request bodies for a setup, and `present` turns the runs that come back into the
// main figure, the lower figure if there is one, and a colour for each run in the animation.

import { differenceFigure, estimateLine, overlay } from "./cross-check.js";
import { axes, chosenQuantities, curves } from "./quantities.js";
import { seriesColour, theme } from "./theme.js";

export const trajectory = {
  id: "trajectory",
  label: "Trajectory",

  bodies: (setup) => [setup.body()],

  present(setup, [run]) {
    const { chosen } = chosenQuantities(setup);
    const style = ({ name }, index) => ({ name, colour: seriesColour(index), width: run.check ? 3.5 : 2.25 });
    const upper = { ...axes(chosen), curves: [...curves(chosen, run.t, run, style), ...overlay(chosen, run)] };
    if (!run.check) return { upper };
    const differences = chosen.y.map((output, index) => ({
      ...style(output, index),
      x: run.t,
      y: run.check.difference(output.name),
      width: 1.5,
    }));
    return { upper, lower: differenceFigure([...differences, estimateLine(run, "estimate", theme.warning)]) };
  },
};
