// The parts that pages are made of.

import { encode } from "./api.js";
import { byID, html, replace } from "./dom.js";
import { count } from "./format.js";

/** @typedef {"good" | "warning" | "error" | ""} Tone */

/** Returns the link to a page of the console. @param {string} page @param {import("./api.js").Query} query */
export const hrefOf = (page, query) => `#/${page}?${encode(query)}`;

/** @param {string} address */
export const pageOf = (address) => hrefOf(/^(temp-)?topic:/.test(address) ? "topic" : "queue", { address });

/** @param {string} address @param {string} text */
export const linkTo = (address, text = address) => html("a", { href: pageOf(address), class: "name" }, text);

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);

/** @param {string} [text] */
export const code = (text) => text && html("code", {}, text);

/** @param {Content[]} content */
export const remark = (...content) => html("p", { class: "remark" }, content);

/** @param {Content} title @param {Content[]} content */
export const card = (title, ...content) => html("section", { class: "card" }, title && html("h2", {}, title), content);

/** @param {string} label @param {string} value @param {string} detail @param {Tone} tone */
export function tile(label, value, detail, tone = "") {
  return html("div", { class: "card tile" }, html("span", {}, label), html("strong", { class: tone }, value), html("small", {}, detail));
}

/** Lists the terms that have a value. @param {[string, Content][]} terms */
export function facts(terms) {
  return html("dl", {}, terms.map(([term, value]) => value && [html("dt", {}, term), html("dd", {}, value)]));
}

/**
 * @template Row
 * @param {string} title @param {(row: Row) => number} figure @param {Tone} tone That of a figure above zero.
 * @returns {Column<Row>}
 */
export function countColumn(title, figure, tone = "") {
  return { title, numeric: true, cell: (row) => html("span", { class: figure(row) ? tone : "zero" }, count(figure(row))) };
}

/**
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows @param {string} whenEmpty
 */
export function table(columns, rows, whenEmpty) {
  if (rows.length === 0) return remark(whenEmpty);
  const head = columns.map(({ title, numeric }) => html("th", { scope: "col", class: numeric && "numeric" }, title));
  const cells = (/** @type {Row} */ row) => columns.map(({ cell, numeric }) => html("td", { class: numeric && "numeric" }, cell(row)));
  return html("div", { class: "scroll" },
    html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, rows.map((row) => html("tr", {}, cells(row))))));
}

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => html("label", {}, html("span", {}, label), control);

/** @param {import("./dom.js").Attributes} attributes */
export const input = (attributes = {}) => html("input", { autocomplete: "off", spellcheck: "false", ...attributes });

/** @param {string} label @param {() => unknown} act @param {string} [look] */
export const button = (label, act, look) => html("button", { type: "button", class: look, click: act }, label);

/**
 * Returns a form that does one piece of work at a time, and shows why it failed.
 * @param {(pressed: HTMLElement | null) => Promise<unknown>} work @param {Content[]} content
 */
export function form(work, ...content) {
  const problem = html("p", { class: "problem", role: "alert" });
  const element = html("form", { class: "stack", submit }, content, problem);
  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    replace(problem);
    await work(event.submitter).catch((error) => replace(problem, error.message));
    element.ariaBusy = null;
  }
  return element;
}

/** Shows an outcome for a few seconds. @param {string} text */
export function announce(text) {
  const notice = html("span", { animationend: () => notice.remove() }, text);
  replace(byID("notice"), notice);
}

/**
 * Asks before it acts, and resolves to whether it did. Enter alone cancels.
 * @param {string} verb
 * @param {Content} question
 * @param {() => Promise<string>} act Returns the outcome to announce.
 * @returns {Promise<boolean>}
 */
export function confirmThen(verb, question, act) {
  const dialog = html("dialog", { "aria-label": verb });
  const cancel = button("Cancel", () => dialog.close());
  cancel.autofocus = true;
  async function proceed() {
    announce(await act());
    dialog.close("done");
  }
  const buttons = html("div", { class: "row end" }, cancel, html("button", { class: "danger" }, verb));
  dialog.append(form(proceed, html("h2", {}, verb), question, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    });
  });
}
