// Live charts. The broker gives only counters, so the past is what this page has seen.

import { html, svg } from "./dom.js";
import { brief, duration } from "./format.js";
import { card } from "./widgets.js";

const shortestSpan = 60_000;
const longestSpan = 600_000;
const plot = { width: 540, height: 132, left: 40, top: 8, bottom: 112 };

/** @typedef {{time: number, depth: number, inFlight: number, in: number, out: number, failed: number}} Sample */
/** @typedef {{label: string, key: keyof Sample, colour: string}} Series */

/** The last minutes of the broker, or of one queue. */
export class Recording {
  /** @type {Sample[]} */
  samples = [];
  /** @type {{time: number, figures: API.Figures} | undefined} */
  #last;

  /** @param {API.Figures} figures @param {number} time */
  add(figures, time) {
    const last = this.#last;
    this.#last = { time, figures };
    if (!last || time <= last.time) return;
    // Counters fall when the broker restarts.
    const rate = (/** @type {keyof API.Figures} */ key) => (Math.max(figures[key] - last.figures[key], 0) * 1000) / (time - last.time);
    this.samples = this.samples.filter((sample) => sample.time >= time - longestSpan);
    const { depth, inFlight } = figures;
    this.samples.push({ time, depth, inFlight, in: rate("enqueued"), out: rate("acknowledged"), failed: rate("failed") });
  }

  charts() {
    return [
      chart("Messages a second", this.samples, [
        { label: "In", key: "in", colour: "first" },
        { label: "Acknowledged", key: "out", colour: "second" },
        { label: "Failed", key: "failed", colour: "error" },
      ]),
      chart("Depth", this.samples, [
        { label: "Held", key: "depth", colour: "warning" },
        { label: "In flight", key: "inFlight", colour: "second" },
      ]),
    ];
  }
}

/** Returns a round figure, no less than the peak, whose half is round too. @param {number} peak */
function ceilingOver(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(peak));
  return Math.ceil(peak / magnitude / 2) * 2 * magnitude;
}

/** @param {string} title @param {Sample[]} samples @param {Series[]} series */
function chart(title, samples, series) {
  const latest = samples.at(-1);
  const now = latest?.time ?? 0;
  const span = Math.max(now - (samples[0]?.time ?? 0), shortestSpan);
  const ceiling = ceilingOver(Math.max(1, ...series.flatMap(({ key }) => samples.map((sample) => sample[key]))));
  const x = (/** @type {number} */ time) => plot.width - ((now - time) / span) * (plot.width - plot.left);
  const y = (/** @type {number} */ value) => plot.bottom - (value / ceiling) * (plot.bottom - plot.top);

  const grid = [0, ceiling / 2, ceiling].map((value) => [
    svg("path", { class: "grid", d: `M${plot.left} ${y(value)}H${plot.width}` }),
    svg("text", { x: plot.left - 8, y: y(value) + 4, "text-anchor": "end" }, brief(value)),
  ]);
  const lines = latest && series.map(({ key, colour }) => {
    const d = `M${samples.map((sample) => `${x(sample.time).toFixed(1)} ${y(sample[key]).toFixed(1)}`).join("L")}`;
    return svg("g", { class: colour },
      svg("path", { class: "area", d: `${d}V${plot.bottom}H${x(samples[0].time)}Z` }), svg("path", { class: "line", d }));
  });
  const legend = series.map(({ label, key, colour }) =>
    html("span", { class: "key" }, html("i", { class: colour }), label, html("b", {}, latest ? brief(latest[key]) : "–")));

  return card([title, html("span", { class: "row" }, legend)],
    svg("svg", { class: "chart", viewBox: `0 0 ${plot.width} ${plot.height}`, role: "img", "aria-label": `${title}, over the last ${duration(span)}` },
      grid,
      svg("text", { x: plot.left, y: plot.height - 2 }, `${duration(span)} ago`),
      svg("text", { x: plot.width, y: plot.height - 2, "text-anchor": "end" }, "now"),
      lines));
}
