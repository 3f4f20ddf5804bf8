import { get } from "../api.js";
import { broker } from "../broker.js";
import { html, update } from "../dom.js";
import { count, plural, size } from "../format.js";
import { searchBox } from "../list.js";
import { legend, picture } from "../picture.js";
import { card, tile } from "../widgets.js";
import { drawFindings } from "./doctor.js";

/** @returns {View} */
export function overviewPage() {
  const [tiles, charts] = [html("div", { class: "tiles" }), html("div", { class: "pair" })];
  const [flow, findings, verdict] = [html("div"), html("div"), html("a", { href: "#/doctor" })];
  return {
    title: "Overview",
    actions: verdict,
    content: [tiles, charts, card(["Flow", legend()], flow), card("Doctor", findings)],
    async refresh() {
      update(tiles, broker.overview && drawTiles(broker.overview));
      update(charts, broker.recording.charts());
      /** @type {[API.Flow, API.Page<API.Finding>]} */
      const [graph, { items, total = 0 }] = await Promise.all([get("flow", { limit: 14 }), get("findings", { limit: 3 })]);
      update(flow, picture(graph));
      update(findings, drawFindings(items));
      update(verdict, total > 0 && `Doctor has ${plural(total, "finding")}`);
    },
  };
}

/** @param {API.Overview} o */
function drawTiles(o) {
  return [
    tile("Messages held", count(o.depth), `${count(o.inFlight)} in flight, ${count(o.delayed)} delayed`),
    tile("Queues", count(o.queues), `and ${plural(o.subscriptions, "subscription")}`),
    tile("Connections", count(o.connections), `with ${plural(o.consumers, "consumer")}`),
    tile("Reached nobody", count(o.unmatched), "events since start-up", o.unmatched ? "error" : ""),
    tile("Dead-lettered", count(o.deadLettered), "since start-up", o.deadLettered ? "error" : ""),
    tile("On disk", size(o.diskBytes), `${size(o.freeBytes)} free`),
  ];
}

/** @param {URLSearchParams} parameters @returns {View} */
export function flowPage(parameters) {
  const flow = html("div");
  const search = searchBox(parameters, refresh);
  async function refresh() {
    const asked = search.value;
    const graph = await get("flow", { search: asked, limit: 100 });
    if (asked === search.value) update(flow, picture(graph));
  }
  return { title: "Flow", actions: search, content: card(["From topics to consumers", legend()], flow), refresh };
}
