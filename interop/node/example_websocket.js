import { Client } from "@stomp/stompjs";
import WebSocket from "ws"; // A browser has its own.

const address = process.env.TIDINGS_HTTP ?? "localhost:8161";
const client = new Client({ webSocketFactory: () => new WebSocket(`ws://${address}/stomp`, "v12.stomp") });

client.onConnect = () => {
  const handle = (message) => {
    console.log(message.body);
    message.ack();
    client.deactivate();
  };
  client.subscribe("/queue/orders", handle, { ack: "client-individual" });
  client.publish({ destination: "/queue/orders", body: "order 42", skipContentLengthHeader: true });
};
client.activate();
