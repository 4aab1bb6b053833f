// Draws a figure with Plotly. This is the only module that knows the library.
//
// A figure is `{ title, caption, x, y, curves }`. An axis is `{ title, type }`. A curve
// is `{ name, x, y, colour, dash, width, marker }`, with a line if it has a width or no marker. It is
// in the legend unless `unlisted`.

import { element, find, setText, swatch } from "./dom.js";
import { peak } from "./format.js";
import { theme } from "./theme.js";

// Margins of our own and a legend in HTML spare Plotly the measuring that would dominate a redraw.
const MARGIN = { l: 62, r: 14, t: 10, b: 44, autoexpand: false };
const TITLE_PX = 28;
const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
  toImageButtonOptions: { filename: "pinnpoint", scale: 2 },
};
const ruler = Object.assign(element("canvas").getContext("2d"), { font: `12px ${theme.font}` });
const touch = matchMedia("(pointer: coarse)");

/** Plotly reads tags and links in its labels. */
const plain = (text = "") => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

function trace({ name, x, y, colour, dash = "solid", width, marker }) {
  return {
    name: plain(name),
    x,
    y,
    mode: marker ? (width ? "lines+markers" : "markers") : "lines",
    line: { color: colour, dash: dash === "dot" ? "3px,7px" : dash, width },
    marker: { color: colour, ...marker },
    hoverlabel: { namelength: -1 },
  };
}

function axis({ title, type = "linear" }) {
  return {
    type,
    title: { text: plain(title), font: { size: 12 }, standoff: 8 },
    ticklabelstandoff: 4,
    gridcolor: theme.grid,
    zerolinecolor: theme.line,
    exponentformat: "e",
    minexponent: 4,
  };
}

/** A logarithmic axis over whole decades, which holds still while the curves move inside them. */
function decades(curves) {
  const sizes = curves.flatMap((curve) => curve.y).filter((value) => value > 0);
  if (!sizes.length) return { range: [-17, 0], dtick: 4 };
  const top = Math.ceil(Math.log10(peak(sizes)) + 0.1);
  const bottom = Math.floor(Math.log10(sizes.reduce((least, value) => Math.min(least, value))) - 0.1);
  return { range: [bottom, top], tick0: 0, dtick: Math.ceil((top - bottom) / 5) };
}

export class Chart {
  #figure = null;
  #waiting = false;
  #left = MARGIN.l;

  /** `onDrawn` hears of every redraw, also one for a zoom. */
  constructor(selector, onDrawn = () => {}) {
    this.onDrawn = onDrawn;
    this.panel = find(selector);
    this.plot = find(".plot", this.panel);
    new ResizeObserver(() => this.#render()).observe(this.plot);
  }

  /** Without a figure, the panel is hidden. `later` lets the browser paint the other charts first. */
  draw(figure, { later = false } = {}) {
    this.#figure = figure;
    this.panel.hidden = !figure;
    if (!figure) return;
    const heading = find("h2", this.panel);
    if (heading) setText(heading, figure.title);
    setText(find(".caption", this.panel), figure.caption ?? "");
    const entries = figure.curves.filter((curve) => !curve.unlisted);
    const item = ({ name, colour, dash, marker }) =>
      element("li", {}, swatch(colour, marker ? "point" : dash), name);
    find(".legend", this.panel).replaceChildren(...entries.map(item));
    if (!later) this.#render();
    else if (!this.#waiting) requestAnimationFrame(() => setTimeout(() => this.#render()));
    this.#waiting = later;
  }

  /** Where `value` lies along the x axis, in pixels from the left, or null if it is out of view. */
  pixelAt(value) {
    const { xaxis, width } = this.plot.layout ?? {};
    const share = xaxis && (value - xaxis.range[0]) / (xaxis.range[1] - xaxis.range[0]);
    return share >= 0 && share <= 1 ? this.#left + share * (width - this.#left - MARGIN.r) : null;
  }

  #render() {
    this.#waiting = false;
    const { clientWidth: width, clientHeight: height } = this.plot;
    if (!this.#figure || !width) return;
    const { x, y, curves } = this.#figure;
    // A zoom outlasts slider moves, until the axes come to mean something else.
    const meaning = `${x.title} ${y.title}`;
    const log = y.type === "log" && decades(curves);
    const layout = {
      width,
      height,
      margin: { ...MARGIN, l: this.#left },
      showlegend: false,
      paper_bgcolor: theme.panel,
      plot_bgcolor: theme.panel,
      font: { family: theme.font, color: theme.muted, size: 12 },
      modebar: { bgcolor: theme.panel, color: theme.muted, activecolor: theme.ink },
      // A finger on the chart should scroll the page.
      dragmode: touch.matches ? false : "zoom",
      uirevision: meaning,
      xaxis: axis(x),
      // Other decades end a zoom too. Plotly would otherwise reset only the end that moved.
      yaxis: { ...axis(y), ticklabeloverflow: "allow", ...log, uirevision: `${meaning} ${log.range}` },
    };
    const isNew = !this.plot.layout;
    Plotly.react(this.plot, curves.map(trace), layout, {
      ...CONFIG,
      displayModeBar: !touch.matches && "hover",
    });
    if (isNew) this.plot.on("plotly_afterplot", () => this.#fitLabels());
  }

  /** A curve that hardly moves, or a deep zoom, has labels of many digits. */
  #fitLabels() {
    const labels = [...this.plot.querySelectorAll(".ytick text")];
    const widest = Math.max(...labels.map((label) => ruler.measureText(label.textContent).width));
    const left = Math.max(MARGIN.l, TITLE_PX + Math.ceil(widest));
    if (left === this.#left) return this.onDrawn();
    this.#left = left;
    Plotly.relayout(this.plot, "margin.l", left);
  }
}
