// A model's card, in words.

import { element } from "./dom.js";
import { count, duration, percent, rounded, scientific } from "./format.js";

function range({ name, unit, low, high, relative_to: yardstick, fixed }) {
  const suffix = yardstick ? `× ${yardstick}` : unit;
  if (fixed) return `${name} = ${rounded(low)} ${unit}`;
  if (low === null && high === null) return `any ${name}`;
  if (high === null) return `${name} from ${rounded(low)} ${suffix}`;
  return `${name} ${low === null ? "up" : rounded(low)} to ${rounded(high)} ${suffix}`;
}

function facts({ version, equation, domain, error, device, architecture, training_seconds: seconds }) {
  const { t_max: latest, periods } = domain.times;
  const horizon = [latest && `t up to ${rounded(latest)} s`, periods && `up to ${count(periods)} periods`];
  const covers = [...domain.parameters.map(range), ...horizon.filter(Boolean)];
  const measured =
    error &&
    `median ${scientific(error.median)}, worst ${scientific(error.worst)}, on ${count(error.rows)} unseen ` +
      `rows (${error.horizon}). The estimate covered ${percent(error.coverage)} of them, and odeint took ` +
      `over ${percent(error.solved_by_odeint)}.`;
  return [
    ["System", equation],
    ["Covers", covers.map((text) => text.trim()).join("; ")],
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
    element("p", { className: "note" }, card.summary),
    element("dl", { className: "facts" }, ...rows),
  );
}
