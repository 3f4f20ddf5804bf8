import { html } from "../dom.js";
import { PagedList } from "../list.js";
import { badge, card, code, linkTo, remark } from "../widgets.js";

/** @returns {View} */
export function doctorPage() {
  const list = new PagedList("findings", () => ({}), drawFindings);
  return { title: "Doctor", content: card("", list.element), refresh: list.refresh };
}

/** @param {API.Finding[]} findings */
export function drawFindings(findings) {
  if (findings.length === 0) return remark("Doctor finds nothing wrong.");
  return findings.map(({ severity, address, problem, fix }) =>
    html("article", { class: "finding" },
      badge(severity, severity),
      html("div", {},
        address && linkTo(address),
        html("p", {}, problem),
        // A fix has its commands and settings between backquotes.
        remark(fix.split("`").map((part, i) => (i % 2 ? code(part) : part))))));
}
