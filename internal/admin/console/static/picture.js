// The picture of the flow: topics, routes, queues and consumers, with backlog and losses.

import { html, svg } from "./dom.js";
import { brief, count, nameOf, plural, shorten } from "./format.js";
import { arrange } from "./layout.js";
import { pageOf, remark } from "./widgets.js";

/** @import { Place } from "./layout.js" */

const box = { width: 236, height: 50 };
const pitch = { column: 392, row: 60 };
const pill = { gap: 12, width: 104, height: 22 };
const margin = 4;
/** A wider picture scrolls, since shrinking it to fit would make it unreadable. */
const widestFitted = 1200;

/** @param {Place} place */
const corner = ({ column, row }) => ({ x: margin + column * pitch.column, y: margin + row * pitch.row });

/** @param {API.Flow} flow */
export function picture(flow) {
  if (flow.nodes.length === 0) return remark("No topic or queue to show. Each appears with its first message or consumer.");
  const places = arrange(flow);
  const corners = [...places.values()].map(corner);
  const width = Math.max(...corners.map(({ x }) => x)) + box.width + pill.gap + pill.width + margin;
  const height = Math.max(...corners.map(({ y }) => y)) + box.height + margin;
  const look = width <= widestFitted ? "flow fitted" : "flow";
  const deepest = Math.max(1, ...flow.nodes.map((node) => node.depth));
  const edges = flow.edges.map((edge) => {
    const [from, to] = [places.get(edge.from), places.get(edge.to)];
    return from && to && drawEdge(edge, from, to);
  });
  return [
    html("div", { class: "scroll" },
      svg("svg", { class: look, width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "The flow of messages" },
        svg("g", {}, edges), [...places.values()].map((place) => drawNode(place, deepest)))),
    flow.omitted > 0 && remark(`${count(flow.omitted)} calmer ones are left out. Search the flow to see them.`),
  ];
}

export function legend() {
  const kinds = Object.entries({ subscription: "Subscription", route: "Route", "dead-letter": "Dead letters" });
  return html("span", { class: "row" }, kinds.map(([kind, label]) =>
    html("span", { class: "key" }, svg("svg", { class: `edge ${kind}`, width: 22, height: 8 }, svg("path", { d: "M0 4H22" })), label)));
}

/**
 * An edge bends early from a topic, to leave room for its selector, and late from a
 * queue, to pass below the consumers.
 * @param {API.Edge} edge @param {Place} from @param {Place} to
 */
function drawEdge(edge, from, to) {
  const fromTopic = from.node.kind === "topic";
  const start = { x: corner(from).x + box.width, y: corner(from).y + (fromTopic ? box.height / 2 : box.height - 7) };
  const end = { x: corner(to).x, y: corner(to).y + box.height / 2 };
  const bend = start.x + (fromTopic ? 4 : pill.gap + pill.width - 4);
  const d = `M${start.x} ${start.y}H${bend}C${bend + 20} ${start.y} ${bend + 12} ${end.y} ${bend + 32} ${end.y}H${end.x - 1}m-5 -4l5 4l-5 4`;
  return svg("g", { class: `edge ${edge.kind}` },
    svg("title", {}, `${edge.from} to ${edge.to}`, edge.selector && ` where ${edge.selector}`),
    svg("path", { d }),
    edge.selector && svg("text", { x: end.x - 10, y: end.y - 6, "text-anchor": "end" }, shorten(edge.selector, 18)));
}

/** @param {API.FlowNode} node */
function lossesOf({ kind, lost, deadLettered }) {
  return [lost && `${brief(lost)} ${kind === "topic" ? "lost" : "expired"}`, deadLettered && `${brief(deadLettered)} dead`].filter(Boolean).join(", ");
}

/** @param {Place} place @param {number} deepest */
function drawNode(place, deepest) {
  const { node } = place;
  const { x, y } = corner(place);
  const isTopic = node.kind === "topic";
  const losses = lossesOf(node);
  const hasRoomForKind = !(node.lost && node.deadLettered);
  const figure = isTopic ? `${brief(node.in)} sent` : `${brief(node.depth)} held`;
  const right = { x: box.width - 12, "text-anchor": "end" };
  return svg("a", { href: pageOf(node.address), class: `node ${node.kind}` },
    svg("title", {}, [node.address, figure, losses].filter(Boolean).join(", ")),
    svg("g", { transform: `translate(${x} ${y})` },
      svg("rect", { class: losses ? "box losing" : "box", ...box, rx: 9 }),
      svg("svg", { width: box.width - 8, height: box.height }, svg("text", { class: "title", x: 12, y: 20 }, shorten(nameOf(node.address), 30))),
      svg("text", { x: 12, y: 37 }, hasRoomForKind && node.kind, hasRoomForKind && losses && " · ", svg("tspan", { class: "error" }, losses)),
      svg("text", { class: node.depth > 0 && "held", y: 37, ...right }, figure),
      node.depth > 0 && svg("rect", { class: "backlog", x: 12, y: 42.5, height: 3, rx: 1.5, width: 3 + (box.width - 27) * (node.depth / deepest) }),
      !isTopic && drawConsumers(node)));
}

/** @param {API.FlowNode} node */
function drawConsumers({ consumers, paused, depth }) {
  const idle = depth > 0 ? "warning" : "zero";
  const tone = consumers > 0 && !paused ? "good" : idle;
  return svg("g", { class: `consumers ${tone}`, transform: `translate(${box.width} ${box.height / 2})` },
    svg("path", { d: `M0 0H${pill.gap}` }),
    svg("rect", { x: pill.gap, y: -pill.height / 2, width: pill.width, height: pill.height, rx: pill.height / 2 }),
    svg("text", { x: pill.gap + pill.width / 2, y: 4, "text-anchor": "middle" }, paused ? "paused" : plural(consumers, "consumer")));
}
