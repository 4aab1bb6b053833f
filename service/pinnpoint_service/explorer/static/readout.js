// The figures above the chart: how far the answer can be trusted, who gave it, and how fast.

import { element, swatch } from "./dom.js";
import { duration, peak, scientific } from "./format.js";
import { seriesColour } from "./theme.js";

/** `values` has one entry for each model, marked in its colour if there are several. */
export function tile(label, values, note, warning = false) {
  const mark = (index) => values.length > 1 && swatch(seriesColour(index), "point");
  return element(
    "div",
    { className: `tile panel${warning ? " warning" : ""}` },
    element("dt", {}, label),
    ...values.map((value, index) => element("dd", { className: "figure" }, mark(index), value)),
    element("dd", { className: "note" }, note),
  );
}

function answeredBy({ rows, solved_by_odeint: solved }) {
  if (!solved.length) return "Network";
  return solved.length === rows ? "odeint" : `odeint, ${solved.length} of ${rows}`;
}

function timeTile(replies) {
  const times = replies.map((reply) => reply.timings_ms);
  const spent = times.map(({ surrogate, fallback = 0 }) => duration(surrogate + fallback));
  const { odeint } = times[0];
  return tile("Compute time", spent, odeint ? `cross-check ${duration(odeint)}` : "in the service");
}

export function readout(setup, replies) {
  const estimates = replies.map((reply) => scientific(peak([reply.error_estimate].flat())));
  const tolerances = setup.cards.map((card) => scientific(setup.value("tolerance", card.tolerance)));
  const handedOver = replies.some((reply) => reply.solved_by_odeint.length);
  const verdict = `${handedOver ? "network over" : "within"} tolerance ${[...new Set(tolerances)].join(", ")}`;
  const differences = replies.map(({ verification: v }) => (v ? scientific(v.max_rel_error) : "–"));
  return [
    tile("Error estimate", estimates, replies[0].rows > 1 ? "relative, worst curve" : "relative to the peak"),
    tile(
      "Difference from odeint",
      differences,
      setup.verify ? "with odeint's own error" : "cross-check is off",
    ),
    tile("Answered by", replies.map(answeredBy), verdict, handedOver),
    timeTile(replies),
  ];
}
