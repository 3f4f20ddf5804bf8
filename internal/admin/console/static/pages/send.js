// Composes a message, and sends it or explains where it would go.

import { post } from "../api.js";
import { html, replace } from "../dom.js";
import { badge, card, code, field, form, hrefOf, input, linkTo, remark, table } from "../widgets.js";

/** @param {URLSearchParams} parameters @returns {View} */
export function sendPage(parameters) {
  const destination = input({ required: true, placeholder: "queue:NAME or topic:NAME", value: parameters.get("destination") ?? "" });
  const properties = html("textarea", { rows: 3, spellcheck: "false", placeholder: "type=CREATED\ntotal:int=250" });
  const body = html("textarea", { rows: 7, spellcheck: "false" });
  const [correlationId, type, group] = [input(), input(), input()];
  const priority = input({ type: "number", min: 0, max: 9, value: 4, required: true });
  const persistent = input({ type: "checkbox", checked: true });
  const send = html("button", { class: "primary" }, "Send");
  const result = html("div", { "aria-live": "polite" }, remark("Explain shows where the message would go, and why, without sending it."));

  /** @param {HTMLElement | null} pressed */
  async function submit(pressed) {
    replace(result);
    const draft = {
      destination: destination.value.trim(),
      properties: parseProperties(properties.value),
      body: body.value,
      correlationId: correlationId.value,
      type: type.value,
      group: group.value,
      priority: priority.valueAsNumber,
      nonPersistent: !persistent.checked,
    };
    replace(result, pressed === send ? drawReceipt(await post("messages", draft)) : drawSteps(await post("explain", draft)));
  }

  const composer = form(submit,
    field("Destination", destination),
    field("Properties, one to a line", properties),
    field("Body", body),
    html("div", { class: "fields" },
      field("Correlation id", correlationId), field("Type", type), field("Group", group), field("Priority", priority)),
    // Explain comes first, so that Enter in a field sends nothing.
    html("div", { class: "row" }, html("label", { class: "row wide" }, persistent, "Persistent"), html("button", {}, "Explain"), send));
  return { title: "Send or explain", content: html("div", { class: "pair" }, card("Message", composer), card("Result", result)) };
}

/** @param {string} text @returns {API.Property[]} */
function parseProperties(text) {
  return text.split("\n").filter((line) => line.trim()).map((line) => {
    const parts = /^([^=:]+)(?::([^=]+))?=(.*)$/s.exec(line);
    if (!parts) throw new Error(`"${line}" is not a property; write NAME=VALUE or NAME:TYPE=VALUE`);
    return { name: parts[1].trim(), type: parts[2]?.trim(), value: parts[3] };
  });
}

/** @param {{id: string}} receipt */
function drawReceipt({ id }) {
  return html("p", {}, "Sent as ", code(id), ". ", html("a", { href: hrefOf("trace", { id }) }, "Trace it"));
}

/** @param {{steps: API.Step[]}} explanation */
function drawSteps({ steps }) {
  /** @type {Column<API.Step>[]} */
  const columns = [
    { title: "Place", cell: (step) => [linkTo(step.to), step.from && remark(`from ${step.from}`)] },
    { title: "Verdict", cell: ({ passes, stays }) => (stays ? badge("gets it", "good") : passes ? badge("passes it on") : badge("misses it", "warning")) },
    { title: "Why", cell: (step) => step.reason },
  ];
  return [table(columns, steps, ""), !steps.some((step) => step.stays) && html("p", { class: "problem" }, "This message would reach nobody.")];
}
