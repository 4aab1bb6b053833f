// A model's card, in words.

import { element } from "./dom.js";
import { count, duration, percent, rounded, scientific } from "./format.js";

const bound = (value) => (Math.abs(value) >= 1000 ? count(rounded(value)) : rounded(value));

function range({ name, unit, low, high, relative_to: yardstick, fixed }) {
  const suffix = yardstick ? `× ${yardstick}` : unit;
  if (fixed) return `${name} = ${bound(low)} ${unit}`;
  if (low === null && high === null) return `any ${name}`;
  if (high === null) return `${name} from ${bound(low)} ${suffix}`;
  return `${name} ${low === null ? "up" : `from ${bound(low)}`} to ${bound(high)} ${suffix}`;
}

function facts({ version, equation, domain, error, device, architecture, training_seconds: seconds }) {
  const { t_max: latest, periods } = domain.times;
  const horizon = [latest && `t up to ${bound(latest)} s`, periods && `up to ${count(periods)} periods`];
  const covers = [...domain.parameters.map(range), ...horizon.filter(Boolean)];
  const measured =
    error &&
    `median ${scientific(error.median)}, worst ${scientific(error.worst)}, on ${count(error.rows)} unseen ` +
      `rows (${error.horizon}). The estimate covered ${percent(error.coverage)} of them, and odeint ` +
      `answered ${percent(error.solved_by_odeint)}.`;
  return [
    ["System", equation],
    ["Covers", element("ul", { className: "chips" }, ...covers.map((text) => element("li", {}, text)))],
    ["Measured error", measured],
    ["Version", `${version}: ${architecture}, trained in ${duration(seconds * 1e3)}, on ${device}`],
  ].filter(([, text]) => text);
}

export function about(card) {
  const rows = facts(card).flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
  return element(
    "article",
    {},
    element("h2", {}, card.name),
    card.summary !== card.equation && element("p", { className: "note" }, card.summary),
    element("dl", { className: "facts" }, ...rows),
  );
}
