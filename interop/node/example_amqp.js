import rhea from "rhea";

const [host, port] = (process.env.TIDINGS_AMQP ?? "localhost:5672").split(":");
const connection = rhea.connect({ host, port: Number(port) });

const sender = connection.open_sender("queue:orders");
sender.once("sendable", () => sender.send({ body: "order 42", durable: true }));

const receiver = connection.open_receiver({ source: "queue:orders", autoaccept: false });
receiver.on("message", ({ message, delivery }) => {
  console.log(message.body);
  delivery.accept();
  connection.close();
});
