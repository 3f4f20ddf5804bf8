package tidings.protonj2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.InputStream;
import java.io.OutputStream;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.protonj2.client.Client;
import org.apache.qpid.protonj2.client.ClientOptions;
import org.apache.qpid.protonj2.client.Connection;
import org.apache.qpid.protonj2.client.ConnectionOptions;
import org.apache.qpid.protonj2.client.Delivery;
import org.apache.qpid.protonj2.client.DistributionMode;
import org.apache.qpid.protonj2.client.Message;
import org.apache.qpid.protonj2.client.OutputStreamOptions;
import org.apache.qpid.protonj2.client.Receiver;
import org.apache.qpid.protonj2.client.ReceiverOptions;
import org.apache.qpid.protonj2.client.Sender;
import org.apache.qpid.protonj2.client.Session;
import org.apache.qpid.protonj2.client.StreamReceiverOptions;
import org.apache.qpid.protonj2.client.exceptions.ClientException;
import org.apache.qpid.protonj2.client.exceptions.ClientTransactionRolledBackException;
import tidings.runner.Case;
import tidings.runner.Suite;

/** Plain AMQP 1.0, through the protonj2 client. */
public class ProtonCases extends Suite {
    private Connection connect(String containerId, ConnectionOptions options) throws ClientException {
        String[] address = broker.address("amqp").split(":");
        Client client = closing(Client.create(new ClientOptions().id(containerId)));
        return client.connect(address[0], Integer.parseInt(address[1]), options);
    }

    private Connection connect(String containerId) throws ClientException {
        return connect(containerId, new ConnectionOptions());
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
    public void aBodyPassesThroughSmallFramesAndANarrowSessionWindow() throws Exception {
        Connection connection = connect(unique("proton"), new ConnectionOptions().maxFrameSize(1024));
        String queue = unique("queue");
        byte[] content = new byte[200_000];
        new Random(1).nextBytes(content);
        send(connection.openSender(queue), Message.create(content));
        StreamReceiverOptions narrow = new StreamReceiverOptions().readBufferSize(8192);
        try (InputStream in = connection.openStreamReceiver(queue, narrow)
                .receive(PATIENCE, TimeUnit.MILLISECONDS).message().body()) {
            assertThat(in.readNBytes(content.length)).isEqualTo(content);
        }
    }

    @Case
    public void eachOutcomeHasItsEffect() throws Exception {
        broker.dedicate("");
        Connection connection = connect();
        ReceiverOptions manual = new ReceiverOptions().autoAccept(false);
        send(connection.openSender("work"), Message.create("job"));
        Receiver first = connection.openReceiver("work", manual);
        receive(first).release();
        Delivery released = receive(first);
        assertThat(released.message().deliveryCount()).isZero();
        released.modified(true, false);
        Delivery failed = receive(first);
        assertThat(failed.message().deliveryCount()).isEqualTo(1);
        failed.modified(true, true);
        Delivery elsewhere = receive(connection.openReceiver("work", manual));
        assertThat(elsewhere.message().deliveryCount()).isEqualTo(2);
        elsewhere.reject("shop:unknown-item", "no such tea");
        Message<Object> dead = receive(connection.openReceiver("ActiveMQ.DLQ")).message();
        assertThat(dead.body()).isEqualTo("job");
        assertThat((String) dead.property("dlqDeliveryFailureCause")).contains("no such tea");
    }

    @Case
    public void aCommitThatOverfillsAQueueIsRolledBackWhole() throws Exception {
        broker.dedicate("queues: {small: {max-messages: 1}}");
        Connection connection = connect();
        send(connection.openSender("small"), Message.create("fits"));
        Session session = connection.openSession();
        session.beginTransaction();
        session.openSender("other").send(Message.create("undone"));
        session.openSender("small").send(Message.create("too many"));
        assertThatThrownBy(session::commitTransaction).isInstanceOf(ClientTransactionRolledBackException.class);
        send(connection.openSender("other"), Message.create("next"));
        assertThat(body(connection.openReceiver("other"))).isEqualTo("next");
    }

    @Case
    public void aCopyingReceiverLeavesTheMessage() throws Exception {
        Connection connection = connect();
        String queue = unique("queue");
        send(connection.openSender(queue), Message.create("stays"));
        ReceiverOptions browsing = new ReceiverOptions();
        browsing.sourceOptions().distributionMode(DistributionMode.COPY);
        assertThat(body(connection.openReceiver(queue, browsing))).isEqualTo("stays");
        assertThat(body(connection.openReceiver(queue))).isEqualTo("stays");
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
