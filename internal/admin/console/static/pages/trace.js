// Says what became of a message in each queue and subscription.

import { get } from "../api.js";
import { html, replace } from "../dom.js";
import { moment, plural } from "../format.js";
import { remember } from "../list.js";
import { badge, card, countColumn, facts, form, input, linkTo, remark, table } from "../widgets.js";

/** @type {Record<string, import("../widgets.js").Tone>} */
const tones = { acknowledged: "good", waiting: "warning", "dead-lettered": "error", expired: "error" };

/** @param {URLSearchParams} parameters @returns {View} */
export function tracePage(parameters) {
  const label = "Message id or correlation id";
  const id = input({ type: "search", class: "wide", required: true, "aria-label": label, placeholder: label, value: parameters.get("id") ?? "" });
  const result = html("div", { class: "stack", "aria-live": "polite" });
  async function trace() {
    remember(parameters, "id", id.value);
    replace(result);
    replace(result, drawTrace(await get("trace", { id: id.value.trim() })));
  }
  const search = form(trace, html("div", { class: "row" }, id, html("button", { class: "primary" }, "Trace")));
  // A form can be submitted only once it is on the page.
  if (id.value) queueMicrotask(() => search.requestSubmit());
  return { title: "Trace", content: [card("Where did my message go?", search), result] };
}

/** @param {API.Trace} trace */
function drawTrace({ copies, since, truncated, dropped }) {
  return [
    copies.length === 0 && remark("The history has no message with this id."),
    copies.map(drawCopy),
    truncated && remark("Older matches are left out."),
    since && remark(`The history reaches back to ${moment(since)}.`),
    !!dropped && remark(`Under load, ${plural(dropped, "event")} of all messages went unrecorded.`),
  ];
}

/** @param {API.Copy} copy */
function drawCopy({ id, correlationId, destination, sent, fates }) {
  /** @type {Column<API.Fate>[]} */
  const columns = [
    { title: "Place", cell: (fate) => linkTo(fate.address) },
    { title: "Fate", cell: (fate) => badge(fate.outcome, tones[fate.outcome]) },
    {
      title: "Events",
      cell: (fate) => fate.events.map(({ time, kind, consumer }) =>
        html("div", {}, html("small", {}, moment(time)), ` ${kind} `, html("small", {}, consumer))),
    },
    countColumn("Attempts", (fate) => fate.attempts),
  ];
  return card(destination,
    facts([["Message id", id], ["Correlation id", correlationId], ["Sent", moment(sent)]]),
    table(columns, fates, "It reached nobody."));
}
