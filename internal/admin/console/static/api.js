// The broker's HTTP API. The browser adds the user's credentials by itself.

/** @typedef {Record<string, string | number | undefined>} Query */

// This leaves out any user:password@ of the page's address, which fetch would refuse.
const root = new URL("api/v1/", location.origin + location.pathname);
// On a bus, the page's own address says which engine all requests are about.
const engine = new URLSearchParams(location.search).get("engine") ?? "";

/** @param {Query} query */
export function encode(query) {
  return new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
}

/**
 * Returns the answer's JSON, or throws an error in the broker's own words.
 * @param {string} path
 * @param {Query} query
 * @param {RequestInit} request
 */
async function call(path, query, request) {
  const response = await fetch(`${root}${path}?${encode({ ...query, engine })}`, request).catch((cause) => {
    throw new Error("The broker does not answer. What you see may be out of date.", { cause });
  });
  if (response.ok) return response.json();
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Error(await response.text());
  /** @type {{detail: string, errors?: {location: string, message: string}[]}} */
  const { detail, errors = [] } = await response.json();
  throw new Error([detail, ...errors.map((error) => `${error.location}: ${error.message}`)].join("; "));
}

/** @param {string} path @param {Query} query */
export function get(path, query = {}) {
  return call(path, query, {});
}

/** @param {string} path @param {Query} query */
export function remove(path, query) {
  return call(path, query, { method: "DELETE" });
}

/** @param {string} path @param {object} body */
export function post(path, body) {
  return call(path, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}
