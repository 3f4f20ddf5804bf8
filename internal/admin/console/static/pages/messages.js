// Browsing, which consumes nothing, and the changes to what is browsed.

import { post } from "../api.js";
import { html, replace } from "../dom.js";
import { age, moment, plural, shorten, size } from "../format.js";
import { PagedList } from "../list.js";
import { badge, button, card, code, confirmThen, facts, field, form, hrefOf, input, remark } from "../widgets.js";

const bodyBytes = 16_384;

const changes = {
  Retry: { path: "queue/retry", done: "Retried", effect: "Each dead letter returns to the one queue or subscription that failed it." },
  Move: { path: "queue/move", done: "Moved", effect: "Messages that consumers hold stay where they are." },
  Purge: { path: "queue/purge", done: "Purged", effect: "Purged messages are gone for good. Those that consumers hold stay." },
};

/** @typedef {(verb: keyof typeof changes, selector: string, limit?: number) => Promise<void>} Change */

/**
 * The list is read only on request, so that a message stays put while it is looked at.
 * @param {string} address
 */
export function messagesCard(address) {
  const selector = input({ type: "search", class: "wide", "aria-label": "Selector", placeholder: "Selector, such as type = 'CREATED'" });
  const draw = (/** @type {API.Message[]} */ messages) =>
    messages.length > 0 ? messages.map((m) => drawMessage(m, change)) : remark(selector.value ? "No waiting message matches." : "No message is waiting.");
  const list = new PagedList("queue/messages", () => ({ address, selector: selector.value, bodyBytes }), draw, replace);

  /** @type {Change} */
  async function change(verb, chosen, limit) {
    if (await confirmChange(verb, { address, selector: chosen, limit })) await list.restart();
  }

  list.refresh().catch((error) => replace(list.element.children[0], remark(error.message)));
  const controls = html("div", { class: "row" }, selector, html("button", {}, "Browse"), changeButtons((verb) => change(verb, selector.value.trim()), ""));
  return card("Waiting messages", form(list.restart, controls), list.element);
}

/** @param {(verb: keyof typeof changes) => unknown} change @param {string} object */
function changeButtons(change, object) {
  return /** @type {const} */ (["Retry", "Move", "Purge"]).map((verb) => button(`${verb}${object}…`, () => change(verb)));
}

/** @param {keyof typeof changes} verb @param {{address: string, selector: string, limit?: number}} selection */
function confirmChange(verb, selection) {
  const { path, done, effect } = changes[verb];
  const target = verb === "Move" ? input({ required: true, placeholder: "queue:NAME" }) : undefined;
  const which = selection.selector ? ["the waiting messages that match ", code(selection.selector)] : html("b", {}, "all waiting messages");
  const question = [html("p", {}, `${verb} `, which, " in ", code(selection.address), "?"), remark(effect), target && field("To", target)];
  return confirmThen(verb, question, async () => {
    /** @type {API.Outcome} */
    const { messages, remaining } = await post(path, { ...selection, to: target?.value });
    return `${done} ${plural(messages, "message")}, leaving ${remaining}.`;
  });
}

/** @param {API.Message} m @param {Change} change */
function drawMessage(m, change) {
  const text = m.base64 ? new TextDecoder().decode(bytesOf(m.base64)) : m.body;
  const summary = html("summary", {},
    badge(m.kind, m.kind === "unreadable" ? "error" : ""),
    html("code", { class: "preview" }, shorten(text || m.id || "", 200)),
    m.failures > 0 && badge(plural(m.failures, "failure"), "warning"),
    html("small", {}, size(m.bytes)),
    html("small", {}, age(m.timestamp)));
  const { id } = m;
  const actions = id && html("div", { class: "row" },
    html("a", { class: "button", href: hrefOf("trace", { id }) }, "Trace"),
    changeButtons((verb) => change(verb, `JMSMessageID = '${id.replaceAll("'", "''")}'`, 1), " this"));
  return html("details", { class: "message" }, summary,
    html("div", { class: "stack" },
      html("div", { class: "pair" }, drawHeaders(m), drawProperties(m.properties)),
      text ? html("pre", { tabindex: 0 }, text) : drawProperties(m.entries),
      m.base64 && hexView(m.base64),
      m.truncated && remark(`Only the first ${size(bodyBytes)} of the body are shown.`),
      actions));
}

/** @param {API.Message} m */
function drawHeaders(m) {
  return facts([
    ["Message id", m.id],
    ["Correlation id", m.correlationId],
    ["Destination", m.destination],
    ["First sent to", m.originalDestination],
    ["Reply to", m.replyTo],
    ["Type", m.type],
    ["Content type", m.contentType],
    ["Group", m.group],
    ["Delivery", `${m.nonPersistent ? "non-persistent" : "persistent"}, priority ${m.priority}`],
    ["Sent", moment(m.timestamp)],
    ["Due", moment(m.deliverAt)],
    ["Expires", moment(m.expires)],
  ]);
}

/** @param {API.Property[]} [properties] */
function drawProperties(properties) {
  return properties && facts(properties.map(({ name, type, value }) => [name, [code(value), type && badge(type)]]));
}

/** @param {string} base64 */
const bytesOf = (base64) => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));

/** It is filled when it is opened, as most never are. @param {string} base64 */
function hexView(base64) {
  const digits = html("pre", { tabindex: 0 });
  const fill = () => replace(digits, Array.from(bytesOf(base64), (byte) => byte.toString(16).padStart(2, "0")).join(" "));
  return html("details", { toggle: fill }, html("summary", { class: "remark" }, "The bytes in hexadecimal"), digits);
}
