// Arranges the flow in columns and rows, with messages travelling from left to right.

/**
 * @typedef {object} Place
 * @property {API.FlowNode} node
 * @property {number} column
 * @property {number} row
 * @property {Place[]} children The places that are drawn as its branches.
 */

/**
 * Hangs each node on its rightmost feeder, which makes the graph a forest. Every
 * subtree has rows of its own, so no two nodes overlap. Dead letters can close a
 * cycle; the edge that does so is ignored.
 * @param {API.Flow} flow
 * @returns {Map<string, Place>} By address.
 */
export function arrange({ nodes, edges }) {
  /** @type {Map<string, Place>} */
  const places = new Map(nodes.map((node) => [node.address, { node, column: -1, row: 0, children: [] }]));
  const queueColumn = nodes.some((node) => node.kind === "topic") ? 1 : 0;
  const entered = new Set();
  /** @type {Place[]} */
  const roots = [];

  /** @param {Place} place */
  function hang(place) {
    if (entered.has(place)) return;
    entered.add(place);
    const feeders = edges.filter((edge) => edge.to === place.node.address).flatMap((edge) => places.get(edge.from) ?? []);
    feeders.forEach(hang);
    const [parent] = feeders.filter((feeder) => feeder.column >= 0).sort((a, b) => b.column - a.column);
    place.column = parent ? parent.column + 1 : place.node.kind === "topic" ? 0 : queueColumn;
    (parent?.children ?? roots).push(place);
  }

  let rows = 0;
  /** @param {Place} place */
  function stack(place) {
    const first = rows;
    place.children.forEach(stack);
    rows = Math.max(rows, first + 1);
    place.row = (first + rows - 1) / 2;
  }

  places.forEach(hang);
  roots.sort((a, b) => a.column - b.column).forEach(stack);
  return places;
}
