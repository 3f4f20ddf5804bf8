// The figures of the whole broker. They are read on every page, so that the
// overview's charts have no gap when the user comes back to them.

import { get } from "./api.js";
import { Recording } from "./charts.js";

export const broker = {
  /** @type {API.Overview | undefined} */
  overview: undefined,
  recording: new Recording(),
};

export async function readBroker() {
  /** @type {API.Overview} */
  const overview = await get("overview");
  broker.overview = overview;
  broker.recording.add(overview, Date.parse(overview.time));
  return overview;
}
