import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import test from "node:test";
import { Client, Versions } from "@stomp/stompjs";
import WebSocket from "ws";

const address = process.env.TIDINGS_HTTP;

function dial(origin, protocols = Versions.default.protocolVersions()) {
  return new WebSocket(`ws://${address}/stomp`, protocols, { origin });
}

/** Returns a client, and a function that awaits the next message of a new queue. */
async function subscribe(t, options) {
  const client = new Client({ webSocketFactory: () => dial(`http://${address}`), reconnectDelay: 0, ...options });
  t.after(() => client.deactivate());
  await new Promise((resolve) => {
    client.onConnect = resolve;
    client.activate();
  });
  const destination = `/queue/${randomUUID()}`;
  const events = new EventEmitter();
  const messages = on(events, "message");
  client.subscribe(destination, (message) => events.emit("message", message));
  return { client, destination, next: async () => (await messages.next()).value[0] };
}

test("text and binary bodies share one connection", async (t) => {
  const { client, destination, next } = await subscribe(t);
  const binaryBody = new Uint8Array(randomBytes(1 << 20));
  client.publish({ destination, body: "grüß", headers: { note: "a:b\nc" } });
  client.publish({ destination, binaryBody });
  const text = await next();
  assert.deepEqual([text.body, text.headers.note], ["grüß", "a:b\nc"]);
  assert.deepEqual((await next()).binaryBody, binaryBody);
});

test("a frame may span several WebSocket messages", async (t) => {
  const { client, destination, next } = await subscribe(t, { splitLargeFrames: true, maxWebSocketChunkSize: 100 });
  const body = "x".repeat(10_000);
  client.publish({ destination, body });
  assert.equal((await next()).body, body);
});

test("each frame has a WebSocket message of its own", async (t) => {
  const socket = dial(undefined, "v12.stomp");
  t.after(() => socket.close());
  const messages = on(socket, "message");
  await once(socket, "open");
  socket.send("CONNECT\naccept-version:1.2\n\n\0BEGIN\ntransaction:t\nreceipt:1\n\n\0DISCONNECT\nreceipt:2\n\n\0");
  assert.match((await messages.next()).value[0].toString(), /^CONNECTED\n/);
  for (const id of [1, 2]) {
    const [data, isBinary] = (await messages.next()).value;
    assert.deepEqual([data.toString(), isBinary], [`RECEIPT\nreceipt-id:${id}\n\n\0`, false]);
  }
});

test("a page from another origin is refused, unless it is listed", async () => {
  await assert.rejects(once(dial("https://elsewhere.example"), "open"), /403/);
  const listed = dial("https://shop.example");
  await once(listed, "open");
  listed.close();
});
