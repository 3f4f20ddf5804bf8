package tidings.protonj2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.OutputStream;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.protonj2.client.Client;
import org.apache.qpid.protonj2.client.ClientOptions;
import org.apache.qpid.protonj2.client.Connection;
import org.apache.qpid.protonj2.client.Delivery;
import org.apache.qpid.protonj2.client.Message;
import org.apache.qpid.protonj2.client.OutputStreamOptions;
import org.apache.qpid.protonj2.client.Receiver;
import org.apache.qpid.protonj2.client.ReceiverOptions;
import org.apache.qpid.protonj2.client.Sender;
import org.apache.qpid.protonj2.client.Session;
import org.apache.qpid.protonj2.client.exceptions.ClientException;
import tidings.runner.Case;
import tidings.runner.Suite;

/** Plain AMQP 1.0, through the protonj2 client. */
public class ProtonCases extends Suite {
    private Connection connect(String containerId) throws ClientException {
        String[] address = broker.address("amqp").split(":");
        Client client = closing(Client.create(new ClientOptions().id(containerId)));
        return client.connect(address[0], Integer.parseInt(address[1]));
    }

    private Connection connect() throws ClientException {
        return connect(unique("proton"));
    }

    private static void send(Sender sender, Message<?> message) throws ClientException {
        sender.send(message).awaitAccepted(PATIENCE, TimeUnit.MILLISECONDS);
    }

    private static Delivery receive(Receiver receiver) throws ClientException {
        Delivery delivery = receiver.receive(PATIENCE, TimeUnit.MILLISECONDS);
        assertThat(delivery).as("the next delivery").isNotNull();
        return delivery;
    }

    private static Object body(Receiver receiver) throws ClientException {
        return receive(receiver).message().body();
    }

    @Case
    public void aMessageArrivesAsItWasSent() throws Exception {
        Connection connection = connect();
        String queue = unique("queue");
        Map<String, Object> content = Map.of("n", 1, "s", "é");
        send(connection.openSender(queue), Message.create(content).durable(true).subject("s").property("p", 2L));
        Message<Object> got = receive(connection.openReceiver(queue)).message();
        assertThat(got.body()).isEqualTo(content);
        assertThat(got.subject()).isEqualTo("s");
        assertThat(got.property("p")).isEqualTo(2L);
    }

    @Case
    public void aStreamedBodyArrivesWhole() throws Exception {
        Connection connection = connect();
        String queue = unique("queue");
        byte[] content = new byte[2 << 20];
        new Random(1).nextBytes(content);
        OutputStreamOptions oneSection = new OutputStreamOptions().bodyLength(content.length);
        try (OutputStream out = connection.openStreamSender(queue).beginMessage().body(oneSection)) {
            out.write(content);
        }
        assertThat(body(connection.openReceiver(queue))).isEqualTo(content);
    }

    @Case
    public void aTransactionCoversSendsAndAcknowledgements() throws Exception {
        Connection connection = connect();
        String in = unique("queue");
        String out = unique("queue");
        send(connection.openSender(in), Message.create("work"));
        Session session = connection.openSession();
        Receiver receiver = session.openReceiver(in);
        Sender sender = session.openSender(out);
        session.beginTransaction();
        sender.send(Message.create(body(receiver) + " undone"));
        session.rollbackTransaction();
        session.beginTransaction();
        sender.send(Message.create(body(receiver) + " done"));
        session.commitTransaction();
        assertThat(body(connection.openReceiver(out))).isEqualTo("work done");
    }

    @Case
    public void drainingEndsOnAnEmptyQueue() throws Exception {
        Connection connection = connect();
        String queue = unique("queue");
        send(connection.openSender(queue), Message.create("only"));
        Receiver receiver = connection.openReceiver(queue, new ReceiverOptions().creditWindow(0));
        receiver.addCredit(10).drain().get(PATIENCE, TimeUnit.MILLISECONDS);
        assertThat(receiver.queuedDeliveries()).isEqualTo(1);
    }

    @Case
    public void aDurableSubscriptionCollectsWhileItsClientIsAway() throws Exception {
        String id = unique("proton");
        String topic = "topic:" + unique("topic");
        try (Connection first = connect(id)) {
            first.openDurableReceiver(topic, "audit").openFuture().get().detach();
        }
        send(connect().openSender(topic), Message.create("missed"));
        assertThat(body(connect(id).openDurableReceiver(topic, "audit"))).isEqualTo("missed");
    }

    @Case
    public void aDynamicReceiverBelongsToItsConnection() throws Exception {
        Receiver replies = connect().openDynamicReceiver();
        Connection other = connect();
        other.send(Message.create("reply").to(replies.address()));
        assertThat(body(replies)).isEqualTo("reply");
        assertThatThrownBy(() -> other.openReceiver(replies.address()).openFuture().get())
                .hasCauseInstanceOf(ClientException.class);
    }
}
