// Lists that the broker searches and pages, so their length costs the browser nothing.

import { encode, get } from "./api.js";
import { html, replace, update } from "./dom.js";
import { count } from "./format.js";
import { button, input } from "./widgets.js";

const pageLength = 50;
const typingPause = 150;

/**
 * One page of a list, with buttons for the pages around it.
 * @template Item
 */
export class PagedList {
  /** The cursors that led to the page shown. @type {string[]} */
  #cursors = [];
  #next = "";
  #requests = 0;
  #items = html("div");
  #position = html("span", { class: "remark" });
  #back = button("Previous", () => this.#turnTo(this.#cursors.slice(0, -1)));
  // The set keeps a second press, before the answer, from adding one cursor twice.
  #forward = button("Next", () => this.#turnTo([...new Set([...this.#cursors, this.#next])]));
  #pager = html("div", { class: "row end pager", hidden: true }, this.#position, this.#back, this.#forward);
  element = html("div", {}, this.#items, this.#pager);

  /**
   * @param {string} path
   * @param {() => import("./api.js").Query} query
   * @param {(items: Item[]) => Content} draw
   * @param {typeof update} show Pass replace for content that has listeners.
   */
  constructor(path, query, draw, show = update) {
    this.path = path;
    this.query = query;
    this.draw = draw;
    this.show = show;
  }

  /** Reads the page again. An answer that a later request has overtaken is dropped. */
  refresh = async () => {
    const request = ++this.#requests;
    /** @type {API.Page<Item>} */
    const page = await get(this.path, { ...this.query(), cursor: this.#cursors.at(-1), limit: pageLength });
    if (request !== this.#requests) return;
    this.show(this.#items, this.draw(page.items));
    this.#next = page.next ?? "";
    this.#back.disabled = this.#cursors.length === 0;
    this.#forward.disabled = !page.next;
    this.#pager.hidden = this.#back.disabled && this.#forward.disabled;
    replace(this.#position, `Page ${this.#cursors.length + 1}`, !!page.total && ` · ${count(page.total)} in all`);
  };

  /** Goes to the first page, as after a change of the query. */
  restart = () => this.#turnTo([]);

  /** @param {string[]} cursors */
  #turnTo(cursors) {
    this.#cursors = cursors;
    return this.refresh();
  }
}

/**
 * Keeps a choice in the page's address, so that Back and bookmarks return to it.
 * @param {URLSearchParams} parameters @param {string} name @param {string} value
 */
export function remember(parameters, name, value) {
  parameters.set(name, value);
  history.replaceState(null, "", `${location.hash.split("?")[0]}?${encode(Object.fromEntries(parameters))}`);
}

/** @param {URLSearchParams} parameters @param {() => unknown} changed */
export function searchBox(parameters, changed) {
  let timer = 0;
  const box = input({ type: "search", "aria-label": "Search", placeholder: "Search  ( / )", value: parameters.get("search") ?? "" });
  box.addEventListener("input", () => {
    remember(parameters, "search", box.value);
    clearTimeout(timer);
    timer = setTimeout(changed, typingPause);
  });
  return box;
}
