import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { on, once } from "node:events";
import test from "node:test";
import rhea from "rhea";

const [host, port] = process.env.TIDINGS_AMQP.split(":");

function connect(t, id = randomUUID()) {
  const connection = rhea.create_container({ id }).connect({ host, port: Number(port), reconnect: false });
  t.after(() => connection.close());
  return connection;
}

/** Returns once the broker has accepted every message. */
async function send(connection, address, messages) {
  const sender = connection.open_sender(address);
  const accepted = on(sender, "accepted");
  for (const message of messages) {
    while (!sender.sendable()) await once(sender, "sendable");
    sender.send(message);
  }
  for (let i = 0; i < messages.length; i++) await accepted.next();
}

/** Returns a function that awaits the next delivery. */
async function receiver(connection, options) {
  const link = connection.open_receiver(options);
  const deliveries = on(link, "message");
  await once(link, "receiver_open");
  return Object.assign(async () => (await deliveries.next()).value[0], { link });
}

test("more messages than one grant of credit arrive in order", async (t) => {
  const connection = connect(t);
  const queue = randomUUID();
  const next = await receiver(connection, queue);
  const numbers = [...Array(3000).keys()];
  await send(connection, queue, numbers.map((body) => ({ body, durable: true })));
  for (const n of numbers) assert.equal((await next()).message.body, n);
});

test("bodies and properties arrive as they were sent", async (t) => {
  const connection = connect(t);
  const queue = randomUUID();
  const properties = { n: 1, ratio: 0.5, ok: true, s: "é" };
  const bodies = ["text", { a: [1, "b"] }, randomBytes(2 << 20)];
  await send(connection, queue, bodies.map((body) => ({ body, application_properties: properties })));
  const next = await receiver(connection, queue);
  for (const body of bodies) {
    const { message } = await next();
    assert.deepEqual([message.body, message.application_properties], [body, properties]);
  }
});

test("each subscriber of a topic gets what its selector matches", async (t) => {
  const address = `topic:${randomUUID()}`;
  const all = await receiver(connect(t), address);
  const some = await receiver(connect(t), { source: { address, filter: rhea.filter.selector("n = 2") } });
  await send(connect(t), address, [1, 2].map((n) => ({ body: n, application_properties: { n } })));
  assert.equal((await all()).message.body, 1);
  assert.equal((await some()).message.body, 2);
});

test("a failed delivery returns with its count raised", async (t) => {
  const connection = connect(t);
  const queue = randomUUID();
  await send(connection, queue, [{ body: "again" }]);
  const next = await receiver(connection, { source: queue, autoaccept: false });
  (await next()).delivery.modified({ delivery_failed: true });
  assert.equal((await next()).message.delivery_count, 1);
});

test("a durable subscription collects while it is detached", async (t) => {
  const connection = connect(t);
  const options = { name: "audit", source: { address: `topic:${randomUUID()}`, durable: 2, expiry_policy: "never" } };
  const { link } = await receiver(connection, options);
  link.detach();
  await once(link, "receiver_close");
  await send(connect(t), options.source.address, [{ body: "missed" }]);
  assert.equal((await (await receiver(connection, options))()).message.body, "missed");
});

test("a dynamic source takes replies from another connection", async (t) => {
  const next = await receiver(connect(t), { source: { dynamic: true } });
  await send(connect(t), {}, [{ to: next.link.source.address, body: "reply" }]);
  assert.equal((await next()).message.body, "reply");
});
