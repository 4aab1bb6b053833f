// A model's card, in words.

import { button, element } from "./dom.js";
import { count, duration, percent, rounded, scientific, withUnit } from "./format.js";
import { download } from "./share.js";

const EXPORTS = { fmu: ["FMU, for a simulator", ".fmu"], c: ["C source", "-c.zip"] };

const bound = (value) => (Math.abs(value) >= 1000 ? count(rounded(value)) : rounded(value));

function range({ name, unit, low, high, relative_to: yardstick, fixed }) {
  const suffix = yardstick ? `× ${yardstick}` : unit;
  if (fixed) return `${name} = ${bound(low)} ${unit}`;
  if (low === null && high === null) return `any ${name}`;
  if (high === null) return `${name} from ${bound(low)} ${suffix}`;
  return `${name} ${low === null ? "up" : `from ${bound(low)}`} to ${bound(high)} ${suffix}`;
}

function facts(card) {
  const { version, equation, domain, error, payoff, device, architecture, engines } = card;
  const { t_max: latest, periods, unit } = domain.times;
  const horizon = [
    latest && `t up to ${bound(latest)} ${unit}`,
    periods && `up to ${count(periods)} periods`,
  ];
  const covers = [...domain.parameters.map(range), ...horizon.filter(Boolean)];
  const measured =
    error &&
    `median ${scientific(error.median)}, worst ${scientific(error.worst)}, on ${count(error.rows)} unseen ` +
      `rows (${error.horizon}). The estimate covered ${percent(error.coverage)} of them, and a solver ` +
      `answered ${percent(error.solved_by_odeint)}.` +
      (error.undecided ? ` On ${percent(error.undecided)} the difference may be odeint's own error.` : "");
  const buys =
    payoff &&
    `a row in ${bound(payoff.microseconds)} µs at a tolerance of ${scientific(payoff.tolerance)}, against ` +
      `${bound(payoff.solver_microseconds)} µs by ${payoff.solver}. ` +
      (payoff.rows_to_pay
        ? `Training has paid after ${count(payoff.rows_to_pay)} rows.`
        : "It saves no time.");
  const signal = (own) => `${withUnit(own.name, own.unit)}, its default of ${count(own.samples)} samples`;
  const trained = engines.includes("network");
  return [
    ["System", equation],
    ["Covers", element("ul", { className: "chips" }, ...covers.map((text) => element("li", {}, text)))],
    ["Signals", domain.signals.map(signal).join("; ")],
    ["Measured error", measured],
    ["Buys", buys],
    ["Answers with", engines.join(", then ")],
    [
      "Version",
      trained &&
        `${version}: ${architecture}, trained in ${duration(card.training_seconds * 1e3)}, on ${device}`,
    ],
  ];
}

/** Buttons rather than links, which could not carry the API key. */
function exporters({ name, version, exports: formats }) {
  const status = element("p", { className: "caption", role: "status" });
  const path = (format) => `v1/models/${encodeURIComponent(`${name}@${version}`)}/export?format=${format}`;
  const exporter = (format) =>
    button({}, EXPORTS[format][0], () => download(path(format), {}, name + EXPORTS[format][1], status));
  return (
    formats.length &&
    element("div", {}, element("div", { className: "actions" }, ...formats.map(exporter)), status)
  );
}

export function about(card) {
  const rows = [...facts(card), ["Export", exporters(card)]]
    .filter(([, text]) => text)
    .flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
  return element(
    "article",
    {},
    element("h2", {}, card.name),
    card.summary !== card.equation && element("p", { className: "note" }, card.summary),
    element("dl", { className: "facts" }, ...rows),
  );
}
