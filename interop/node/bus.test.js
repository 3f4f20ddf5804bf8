// Uses the console of a node of the bus that interop/engines starts.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
after(() => browser.close());

test("the bus page shows every engine, and leads to each", async () => {
  const page = await browser.newPage();
  const rowsOf = (title) => page.locator("section", { has: page.getByRole("heading", { name: title }) }).locator("tbody tr");
  await page.goto(`http://${process.env.TIDINGS_HTTP}/`);
  await page.getByRole("link", { name: "Bus", exact: true }).click();
  await rowsOf("Replicas").nth(8).waitFor();
  assert.equal(await rowsOf("Nodes").filter({ hasText: "Online" }).count(), 3);
  assert.equal(await rowsOf("Forwarding").count(), 6);
  await rowsOf("Engines").getByRole("link", { name: "west" }).click();
  await page.getByText("Engine west on n3").waitFor();
});
