// Uses the console as an operator would. The tests share one page, and run in order.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, afterEach, test } from "node:test";
import { Client } from "@stomp/stompjs";
import { chromium } from "playwright-core";
import WebSocket from "ws";

const address = process.env.TIDINGS_HTTP;
const origin = `http://${address}`;

const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
const page = await browser.newPage({ colorScheme: "light" });
const complaints = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && complaints.push(message.text()));
page.on("request", (request) => request.url().startsWith(origin) || complaints.push(request.url()));

const client = new Client({ webSocketFactory: () => new WebSocket(`ws://${address}/stomp`), connectHeaders: { "client-id": "shop" } });
await new Promise((resolve) => {
  client.onConnect = resolve;
  client.activate();
});

afterEach(() => assert.deepEqual(complaints.splice(0), []));
after(() => Promise.all([browser.close(), client.deactivate()]));

const see = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
const row = (text) => page.getByRole("row").filter({ hasText: text });
const queue = async (name) => (await fetch(`${origin}/api/v1/queue?${new URLSearchParams({ address: name })}`)).json();

/** Leaves the last page first, so that nothing is found on it by mistake. */
async function visit(name, query = {}) {
  await page.goto("about:blank");
  await page.goto(`${origin}/#/${name}?${new URLSearchParams(query)}`);
}

function publish(destination, body, headers = {}) {
  return new Promise((resolve) => {
    client.watchForReceipt("sent", resolve);
    client.publish({ destination, body, headers: { ...headers, receipt: "sent" } });
  });
}

/** Resolves to the next message of a queue, once settle has dealt with it. */
function take(destination, settle) {
  return new Promise((resolve) => {
    const subscription = client.subscribe(destination, (message) => {
      settle(message);
      subscription.unsubscribe();
      resolve(message);
    }, { ack: "client-individual" });
  });
}

test("explain sends nothing, and a sent message can be traced", async () => {
  await visit("send");
  await page.getByLabel("Destination").fill("topic:orders");
  await page.getByLabel("Properties").fill("total:int=many");
  await press("Explain");
  await see("property total", page.getByRole("alert"));
  await page.getByLabel("Properties").fill("total:int=50");
  await page.getByLabel("Destination").press("Enter");
  await see("misses it", row("billing"));
  await see("gets it", row("audit"));
  assert.equal((await queue("subscription:audit")).depth, 0);

  await page.getByLabel("Body").fill("order 42");
  await press("Send");
  await page.getByRole("link", { name: "Trace it" }).click();
  await see("waiting", row("queue:archive"));
});

test("a dead letter shows in the flow and in doctor, and is retried", async () => {
  await take("/queue/Subscription.audit", (message) => message.nack({ requeue: "false" }));
  await publish("/topic/unheard", "hello?");
  await visit("");
  await see("1 dead", page.locator(".node.subscription"));
  await see("1 lost", page.locator(".node.topic"));
  await page.locator(".chart .line").first().waitFor({ state: "attached" });
  await page.getByRole("link", { name: "Doctor", exact: true }).click();
  await page.getByRole("heading", { name: "Doctor", level: 1 }).waitFor();
  await see("1 dead letter");
  await page.getByRole("link", { name: "queue:ActiveMQ.DLQ" }).click();
  await press("Retry…");
  await press("Retry", page.getByRole("dialog"));
  await see("Retried 1 message");
  assert.equal((await queue("subscription:audit")).depth, 1);
  assert.equal((await queue("queue:archive")).depth, 1);
});

test("markup in names, properties and bodies stays text, and browsing consumes nothing", async () => {
  const markup = `<img src=x onerror="alert('&amp;#?%')">`;
  await publish(`/queue/${markup}`, `${markup}<script>alert(1)</script>`, { note: `<b>${markup}</b>` });
  await visit("flow");
  await see("<img src=x", page.locator(".node .title"));
  await visit("queues");
  await page.getByRole("link", { name: markup }).click();
  await page.locator(".preview").click();
  assert.equal(await page.locator("h1").textContent(), `queue:${markup}`);
  assert.equal(await page.locator("pre").first().textContent(), `${markup}<script>alert(1)</script>`);
  await see(`<b>${markup}</b>`);
  await page.getByText("in hexadecimal").click();
  await see("3c 69 6d 67");
  assert.equal(await page.locator("main img, main script").count(), 0);
  const { depth, delivered } = await queue(`queue:${markup}`);
  assert.deepEqual({ depth, delivered }, { depth: 1, delivered: 0 });
});

test("the browser refuses to parse a string as markup", async () => {
  const other = await browser.newPage();
  await other.goto(origin);
  await assert.rejects(other.locator("h1").evaluate((heading) => (heading.innerHTML = "<b>")), /TrustedHTML/);
  await other.close();
});

test("purge asks first, and takes only what was chosen", async () => {
  for (const colour of ["red", "red", "blue", "green"]) await publish("/queue/paint", colour, { colour });
  await visit("queue", { address: "queue:paint" });
  await press("Purge…");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal((await queue("queue:paint")).depth, 4);

  await page.locator("summary", { hasText: "green" }).click();
  await press("Move this…");
  await page.getByRole("dialog").getByLabel("To").fill("queue:garden");
  await press("Move", page.getByRole("dialog"));
  await see("Moved 1 message, leaving 3");
  await page.getByLabel("Selector").fill("colour = 'red'");
  await press("Purge…");
  await press("Purge", page.getByRole("dialog"));
  await see("Purged 2 messages, leaving 1");
  assert.equal((await take("/queue/paint", (message) => message.ack())).body, "blue");
  assert.equal((await take("/queue/garden", (message) => message.ack())).body, "green");
});

test("a queue is paused and deleted", async () => {
  await press("Pause");
  await see("Resume");
  assert.equal((await queue("queue:paint")).paused, true);
  await press("Delete…");
  await press("Delete", page.getByRole("dialog"));
  await page.waitForURL("**/#/queues");
  assert.equal((await queue("queue:paint")).status, 404);
});

test("subscriptions, topics and connections are listed", async () => {
  for (const [name, text] of Object.entries({ subscriptions: "total > 100", topics: "unheard", connections: "shop" })) {
    await visit(name);
    await row(text).waitFor();
  }
  await visit("topic", { address: "topic:orders" });
  await row("billing").waitFor();
});

test("an instance of a process is ended", async () => {
  await publish("/topic/shipments", "parcel");
  await take("/queue/Subscription.fulfilment", (message) => {
    const step = client.begin();
    const headers = { transaction: step.id, tidingsInstance: message.headers.tidingsInstance, tidingsSubscribe: "parcel = 7" };
    client.publish({ destination: "/queue/Process.fulfilment", headers });
    message.ack({ transaction: step.id });
    step.commit();
  });
  await visit("processes");
  await page.getByRole("link", { name: "fulfilment" }).click();
  await press("End…", row("parcel = 7"));
  await press("End", page.getByRole("dialog"));
  await see("No instance is running");
});

test("the keyboard finds one queue among 10,000, and keeps its place over a refresh", async () => {
  for (let i = 0; i < 9999; i++) client.publish({ destination: `/queue/store.${i}` });
  await publish("/queue/store.9999", "");
  await visit("queues", { search: "store." });
  await see("10,000 in all");
  assert.equal(await page.locator("tbody tr").count(), 50);
  await press("Next");
  await see("Page 2");
  await page.keyboard.press("/");
  await page.keyboard.press("End");
  await page.keyboard.type("7777");
  await page.locator("tbody tr:only-child").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await publish("/queue/store.7777", "");
  await row("store.7777").getByRole("cell", { name: "2", exact: true }).first().waitFor();
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "queue:store.7777" }).waitFor();
});

test("the chosen theme outlives a reload", async () => {
  await press("Switch theme");
  await page.reload();
  assert.equal(await page.evaluate("getComputedStyle(document.body).colorScheme"), "dark");
});
