// The pages that list the broker's objects.

import { get } from "../api.js";
import { html, update } from "../dom.js";
import { age, count, nameOf } from "../format.js";
import { PagedList, remember, searchBox } from "../list.js";
import { badge, card, code, countColumn, hrefOf, linkTo, table, tile } from "../widgets.js";

/** @type {Column<API.Queue>} */
const name = {
  title: "Name",
  cell: (q) => [linkTo(q.address, nameOf(q.address)), q.paused && badge("paused", "warning"), !q.durable && badge("not durable")],
};

/** @type {Column<API.Queue>} */
const source = {
  title: "Topic",
  cell: (q) => [q.topics?.map((topic) => html("div", {}, linkTo(topic, nameOf(topic)))), code(q.subscription?.selector)],
};

/** @type {Column<API.Queue>[]} */
const figures = [
  countColumn("Depth", (q) => q.depth),
  countColumn("In flight", (q) => q.inFlight),
  { title: "Oldest", numeric: true, cell: (q) => age(q.oldest) },
  countColumn("Consumers", (q) => q.consumerCount),
  countColumn("In", (q) => q.enqueued),
  countColumn("Acknowledged", (q) => q.acknowledged),
  countColumn("Dead-lettered", (q) => q.deadLettered, "error"),
];

/**
 * @template Row
 * @param {string} title @param {string} path @param {URLSearchParams} parameters @param {Column<Row>[]} columns
 * @param {API.Queue["kind"]} [kind] Given for what has a depth to sort by.
 * @returns {View}
 */
function listPage(title, path, parameters, columns, kind) {
  const query = () => ({ kind, search: parameters.get("search") ?? "", sort: parameters.get("sort") ?? "" });
  const draw = (/** @type {Row[]} */ rows) => table(columns, rows, query().search ? "Nothing matches the search." : `There are no ${title.toLowerCase()}.`);
  const list = new PagedList(path, query, draw);
  const actions = [searchBox(parameters, list.restart), kind && orderChoice(parameters, list.restart)];
  return { title, actions, content: card("", list.element), refresh: list.refresh };
}

/** @param {URLSearchParams} parameters @param {() => unknown} changed */
function orderChoice(parameters, changed) {
  const choice = html("select", { "aria-label": "Order" },
    html("option", { value: "" }, "By name"),
    html("option", { value: "depth", selected: parameters.get("sort") === "depth" }, "Deepest first"));
  choice.addEventListener("change", () => {
    remember(parameters, "sort", choice.value);
    changed();
  });
  return choice;
}

/** @param {URLSearchParams} parameters */
export const queuesPage = (parameters) => listPage("Queues", "queues", parameters, [name, ...figures], "queue");

/** @param {URLSearchParams} parameters */
export const subscriptionsPage = (parameters) => listPage("Subscriptions", "queues", parameters, [name, source, ...figures], "subscription");

/** @param {URLSearchParams} parameters */
export function processesPage(parameters) {
  const instances = countColumn("Instances", (/** @type {API.Queue} */ q) => q.process?.instances ?? 0);
  return listPage("Processes", "queues", parameters, [name, source, instances, ...figures], "process");
}

/** @param {URLSearchParams} parameters */
export function topicsPage(parameters) {
  /** @type {Column<API.Topic>[]} */
  const columns = [
    { title: "Name", cell: (t) => linkTo(t.address, nameOf(t.address)) },
    countColumn("Subscriptions", (t) => t.subscriptions),
    countColumn("Published", (t) => t.published),
    countColumn("Reached nobody", (t) => t.unmatched, "error"),
    countColumn("Discarded", (t) => t.discarded, "error"),
    countColumn("Gaps", (t) => t.gaps, "error"),
  ];
  return listPage("Topics", "topics", parameters, columns);
}

/** @param {URLSearchParams} parameters */
export function connectionsPage(parameters) {
  /** @type {Column<API.Connection>[]} */
  const columns = [
    { title: "Client", cell: (c) => c.clientId ?? c.id },
    { title: "User", cell: (c) => c.user },
    { title: "Protocol", cell: (c) => badge(c.protocol) },
    { title: "Address", cell: (c) => c.address },
    { title: "Factory", cell: (c) => c.factory },
    { title: "Open for", numeric: true, cell: (c) => age(c.since) },
    countColumn("Consumers", (c) => c.consumers),
    countColumn("Transactions", (c) => c.transactions),
  ];
  return listPage("Connections", "connections", parameters, columns);
}

/** @param {URLSearchParams} parameters @returns {View} */
export function topicPage(parameters) {
  const address = parameters.get("address") ?? "";
  const tiles = html("div", { class: "tiles" });
  const draw = (/** @type {API.Queue[]} */ rows) => table([name, source, ...figures], rows, "Nothing subscribes to it.");
  const subscribers = new PagedList("queues", () => ({ topic: address }), draw);
  return {
    title: address,
    section: "topics",
    actions: [
      html("a", { class: "button", href: hrefOf("flow", { search: address }) }, "Show in the flow"),
      html("a", { class: "button", href: hrefOf("send", { destination: address }) }, "Send or explain"),
    ],
    content: [tiles, card("Subscribers", subscribers.element)],
    async refresh() {
      await subscribers.refresh();
      /** @type {API.Topic} */
      const { published, unmatched, discarded, gaps } = await get("topic", { address });
      update(tiles,
        tile("Published", count(published), "since start-up"),
        tile("Reached nobody", count(unmatched), "no subscription matched", unmatched ? "error" : ""),
        tile("Discarded", count(discarded), "unread when a subscription ended", discarded ? "error" : ""),
        tile("Gaps", count(gaps), "a consumer came back too late", gaps ? "error" : ""));
    },
  };
}
