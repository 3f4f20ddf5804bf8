// Builds elements. Every string becomes a text node or an attribute's value, so
// nothing that a client sent can become markup.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/** @param {Content} content @returns {(Node | string)[]} */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  return content ? [content] : [];
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Content} content
 */
function build(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  element.append(...flatten(content));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Content[]} content
 */
export function html(tag, attributes = {}, ...content) {
  return build(document.createElement(tag), attributes, content);
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export function svg(tag, attributes = {}, ...content) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {string} id One that index.html has. */
export function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Element} parent @param {Content[]} content */
export function replace(parent, ...content) {
  parent.replaceChildren(...flatten(content));
}

/**
 * Like replace, but changes only what differs, so that focus, selected text and
 * scrolling outlive a refresh. Listeners are not carried over: put them on the parent.
 * @param {Element} parent @param {Content[]} content
 */
export function update(parent, ...content) {
  matchChildren(parent, html("div", {}, content));
}

/** @param {Element} shown @param {Element} wanted */
function matchChildren(shown, wanted) {
  const [present, children] = [[...shown.childNodes], [...wanted.childNodes]];
  present.slice(children.length).forEach((child) => child.remove());
  children.forEach((child, i) => (present[i] ? match(present[i], child) : shown.append(child)));
}

/** @param {ChildNode} shown @param {ChildNode} wanted */
function match(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element) || shown.tagName !== wanted.tagName) {
    shown.replaceWith(wanted);
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
  matchChildren(shown, wanted);
}
