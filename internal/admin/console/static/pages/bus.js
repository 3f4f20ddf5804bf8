// The nodes and engines of a bus.

import { get } from "../api.js";
import { html, update } from "../dom.js";
import { age, size } from "../format.js";
import { badge, card, countColumn, table } from "../widgets.js";

/** @returns {View} */
export function busPage() {
  const content = html("div", { class: "stack" });
  return { title: "Bus", content, refresh: async () => update(content, drawBus(await get("bus"))) };
}

/** @param {string | false | undefined} problem @param {string} otherwise */
const state = (problem, otherwise) => (problem ? badge(problem, "error") : badge(otherwise, "good"));

/** @param {API.Bus} bus */
function drawBus({ nodes, engines }) {
  const replicas = engines.flatMap(({ name, replicas = [] }) => replicas.map((replica) => ({ name, ...replica })));
  const forwarding = engines.flatMap(({ name, forwarding = [] }) => forwarding.map((to) => ({ name, ...to })));
  return [
    card("Engines", table([
      { title: "Engine", cell: (e) => html("a", { href: `?${new URLSearchParams({ engine: e.name })}#/`, class: "name" }, e.name) },
      { title: "Active on", cell: (e) => e.node },
      countColumn("Connections", (e) => e.connections),
      countColumn("Queues", (e) => e.queues),
      countColumn("Subscriptions", (e) => e.subscriptions),
      countColumn("Depth", (e) => e.depth),
      { title: "State", cell: (e) => state(e.problem, "Ready") },
    ], engines, "")),
    card("Nodes", table([
      { title: "Node", cell: (n) => n.name },
      { title: "Version", cell: (n) => n.version },
      { title: "Up", cell: (n) => n.online && age(n.started) },
      { title: "State", cell: (n) => state(n.online ? n.problem ?? (n.diverged && "Configured differently") : "Down", "Online") },
    ], nodes, "")),
    card("Replicas", table([
      { title: "Engine", cell: (r) => r.name },
      { title: "Node", cell: (r) => r.node },
      { title: "Size", numeric: true, cell: (r) => size(r.bytes) },
      countColumn("Lag", (r) => r.lag),
      { title: "State", cell: (r) => state(r.damage ?? (r.online ? !r.current && "Catching up" : "Down"), r.leader ? "Leader" : "Current") },
    ], replicas, "NATS does not answer.")),
    forwarding.length > 0 && card("Forwarding", table([
      { title: "From", cell: (f) => f.name },
      { title: "To", cell: (f) => f.to },
      countColumn("Waiting", (f) => f.waiting, "warning"),
      { title: "State", cell: (f) => state(f.failure, "Flowing") },
    ], forwarding, "")),
  ];
}
