// The page of one queue, subscription or process.

import { get, post, remove } from "../api.js";
import { Recording } from "../charts.js";
import { html, update } from "../dom.js";
import { age, count, moment, plural, shorten } from "../format.js";
import { PagedList } from "../list.js";
import { announce, badge, button, card, code, confirmThen, countColumn, facts, hrefOf, linkTo, table, tile } from "../widgets.js";
import { messagesCard } from "./messages.js";

/** @param {URLSearchParams} parameters @returns {View} */
export function queuePage(parameters) {
  const address = parameters.get("address") ?? "";
  const isSubscription = address.startsWith("subscription:");
  const recording = new Recording();
  const [tiles, charts, details] = [html("div", { class: "tiles" }), html("div", { class: "pair" }), html("div", { class: "pair" })];
  const [groups, instances] = [groupList(address), instanceList(address)];
  const [groupsCard, instancesCard] = [card("Groups with work", groups.element), card("Running instances", instances.element)];
  groupsCard.hidden = instancesCard.hidden = true;
  const pause = button("Pause", togglePause);
  let paused = false;

  async function togglePause() {
    await post(paused ? "queue/resume" : "queue/pause", { address });
    announce(paused ? "Deliveries are resumed." : "Deliveries are paused.");
    await refresh();
  }

  async function refresh() {
    /** @type {API.Queue} */
    const q = await get("queue", { address });
    paused = q.paused;
    recording.add(q, Date.now());
    update(pause, paused ? "Resume" : "Pause");
    update(tiles, drawTiles(q));
    update(charts, recording.charts());
    update(details, card("Consumers", drawConsumers(q.consumers ?? [])), card("Settings", drawSettings(q)));
    groupsCard.hidden = q.groups === 0;
    instancesCard.hidden = !q.process;
    await Promise.all([q.groups > 0 && groups.refresh(), q.process && instances.refresh()]);
  }

  const section = isSubscription ? "subscriptions" : "queues";
  const send = !isSubscription && html("a", { class: "button", href: hrefOf("send", { destination: address }) }, "Send");
  return {
    title: address,
    section,
    actions: [send, pause, button("Delete…", () => confirmDeletion(address, section))],
    content: [tiles, charts, instancesCard, messagesCard(address), details, groupsCard],
    refresh,
  };
}

/** @param {string} address @param {string} section The page to go to afterwards. */
async function confirmDeletion(address, section) {
  const question = html("p", {}, "Delete ", code(address), " with all its messages? This cannot be undone.");
  const deleted = await confirmThen("Delete", question, async () => {
    /** @type {API.Queue} */
    const { depth } = await remove("queue", { address });
    return `Deleted it with ${plural(depth, "message")}.`;
  });
  if (deleted) location.hash = `#/${section}`;
}

/** @param {API.Queue} q */
function drawTiles(q) {
  return [
    tile("Depth", count(q.depth), `${count(q.inFlight)} in flight, ${count(q.delayed)} delayed`),
    tile("Oldest", age(q.oldest) ?? "–", "of the waiting messages"),
    tile("Consumers", count(q.consumerCount), q.paused ? "deliveries are paused" : plural(q.groups, "group"), q.paused ? "warning" : ""),
    tile("Acknowledged", count(q.acknowledged), `of ${count(q.enqueued)} since start-up`),
    tile("Dead-lettered", count(q.deadLettered), `${count(q.failed)} failed, ${count(q.expired)} expired`, q.deadLettered ? "error" : ""),
  ];
}

/** @param {API.Consumer[]} consumers */
function drawConsumers(consumers) {
  const most = 100;
  /** @type {Column<API.Consumer>[]} */
  const columns = [
    {
      title: consumers.length > most ? `Client (the first ${most})` : "Client",
      cell: (c) => [
        html("a", { href: hrefOf("connections", { search: c.connectionId }) }, c.clientId ?? c.connectionId),
        c.exclusive && badge("exclusive"),
      ],
    },
    { title: "Address", cell: (c) => c.address },
    { title: "Selector", cell: (c) => code(c.selector) },
    countColumn("In flight", (c) => c.inFlight),
  ];
  return table(columns, consumers.slice(0, most), "Nothing consumes from it now.");
}

/** @param {API.Queue} q */
function drawSettings({ kind, durable, topics, subscription, process, policy }) {
  const traits = { durable, shared: subscription?.shared, configured: subscription?.configured, suppressible: process?.suppressible };
  return facts([
    ["Kind", [kind, Object.entries(traits).map(([trait, holds]) => holds && badge(trait))]],
    ["Topic", topics?.map((topic) => html("div", {}, linkTo(topic)))],
    ["Selector", code(subscription?.selector)],
    ["Client id", subscription?.clientId],
    ["Instance", subscription?.instance],
    ["Correlated by", code(process?.correlate)],
    ["Deliveries at most", policy?.maxDeliveries.toString()],
    ["Retry delays", policy?.retryDelays?.join(", ")],
    ["Dead letters go to", policy && linkTo(`queue:${policy.deadLetter}`)],
    ["Acknowledge within", policy?.ackDeadline],
    ["Grouped by", code(policy?.groupBy)],
    ["Messages at most", policy?.maxMessages?.toString()],
  ]);
}

/** @param {string} address */
function groupList(address) {
  /** @type {Column<API.Group>[]} */
  const columns = [
    { title: "Group", cell: (g) => g.name },
    { title: "Held by", cell: (g) => g.owner },
    countColumn("Waiting", (g) => g.waiting),
    countColumn("In flight", (g) => g.inFlight),
    { title: "Oldest", numeric: true, cell: (g) => age(g.oldest) },
  ];
  return new PagedList("queue/groups", () => ({ address }), (/** @type {API.Group[]} */ rows) => table(columns, rows, "No group has work."));
}

/** @param {string} address */
function instanceList(address) {
  /** @type {Column<API.Instance>[]} */
  const columns = [
    { title: "Instance", cell: (i) => String(i.id) },
    { title: "Key", cell: (i) => i.key },
    { title: "State", cell: (i) => code(i.state && shorten(i.state, 200)) },
    { title: "Waits for", cell: (i) => i.claims?.map(({ channel, filter }) => html("div", {}, channel, " ", code(filter))) },
    { title: "Times out", cell: (i) => moment(i.timeout) },
    { title: "Action", numeric: true, cell: (i) => html("button", { value: i.id }, "End…") },
  ];
  const list = new PagedList("queue/instances", () => ({ address }), (/** @type {API.Instance[]} */ rows) => table(columns, rows, "No instance is running."));
  list.element.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement && target.value)) return;
    const id = target.value;
    confirmThen("End", html("p", {}, `End instance ${id}, and drop its state and subscriptions?`), async () => {
      await remove("queue/instances", { address, id });
      return `Ended instance ${id}.`;
    });
  });
  return list;
}
