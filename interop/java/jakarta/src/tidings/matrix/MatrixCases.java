package tidings.matrix;

import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/**
 * Three instances subscribe under one client id and name, for every durability, scope, policy and protocol,
 * and restart in turn while events flow.
 */
public class MatrixCases extends JmsSuite {
    private static final String CLIENT_ID = "shop";
    private static final String NAME = "emails";

    /** How many of the three instances are let in, and how many get each event. */
    private record Outcome(int admitted, int copies) { }

    private static final Outcome ONE_LET_IN = new Outcome(1, 1);
    private static final Outcome SHARED = new Outcome(3, 1);
    private static final Outcome EACH = new Outcome(3, 3);

    /** The ActiveMQ client cannot name a non-durable subscription, and unnamed ones are never shared. */
    private record Row(String scope, String policy, Outcome named, Outcome unnamed) { }

    private static final List<Row> TABLE = List.of(
            new Row(null, null, ONE_LET_IN, ONE_LET_IN),
            new Row(null, "never", ONE_LET_IN, ONE_LET_IN),
            new Row(null, "in-cluster", SHARED, EACH),
            new Row(null, "always", SHARED, EACH),
            new Row("cluster", null, SHARED, EACH),
            new Row("cluster", "never", ONE_LET_IN, EACH),
            new Row("cluster", "in-cluster", SHARED, EACH),
            new Row("cluster", "always", SHARED, EACH),
            new Row("instance", null, EACH, EACH),
            new Row("instance", "never", EACH, EACH),
            new Row("instance", "in-cluster", EACH, EACH),
            new Row("instance", "always", EACH, EACH));

    private interface Starter {
        AutoCloseable start(String address, Topic topic, boolean durable, List<String> handled) throws Exception;
    }

    @Case
    public void jmsInstances() throws Exception {
        String protocol = flavour.equals("qpid") ? "amqp" : "openwire";
        checkTable(protocol, this::startJms, flavour.equals("qpid"));
    }

    @Case(except = "qpid")
    public void stompInstances() throws Exception {
        checkTable("stomp", (address, topic, durable, handled) -> closing(new StompInstance(address, CLIENT_ID,
                topic.getTopicName(), (durable ? "durable-subscription-name:" : "subscription-name:") + NAME, handled)),
                true);
    }

    private AutoCloseable startJms(String address, Topic topic, boolean durable, List<String> handled)
            throws JMSException {
        Session session = session(options().via(address).clientId(CLIENT_ID).prefetch(10), SESSION_TRANSACTED);
        MessageConsumer consumer;
        if (durable) {
            consumer = session.createDurableSubscriber(topic, NAME);
        } else {
            consumer = flavour.equals("qpid")
                    ? session.createSharedConsumer(topic, NAME) : session.createConsumer(topic);
        }
        consumer.setMessageListener(message -> {
            try {
                session.commit();
                handled.add(text(message));
            } catch (JMSException e) {
                throw new JMSRuntimeException(e.getMessage(), null, e);
            }
        });
        return () -> {
            connectionOf(session).stop();
            disconnect(session);
        };
    }

    private void checkTable(String protocol, Starter starter, boolean namesNonDurable) throws Exception {
        checkAnotherClusterIsRefused(protocol, starter);
        for (Row row : TABLE) {
            String share = row.policy == null ? ""
                    : ", share: {durable: %1$s, non-durable: %1$s}".formatted(row.policy);
            String scope = row.scope == null ? "" : ", scope: " + row.scope;
            broker.dedicate("factories: {default: {cluster: shops, linger: 30s" + share + scope + "}}");
            String address = broker.address(protocol);
            check(row + " durable", address, starter, true, row.named);
            check(row + " non-durable", address, starter, false, namesNonDurable ? row.named : row.unnamed);
            broker.kill();
        }
    }

    private void checkAnotherClusterIsRefused(String protocol, Starter starter) throws Exception {
        String other;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            other = "127.0.0.1:" + free.getLocalPort();
        }
        broker.dedicate(("factories: {default: {cluster: shops, %1$s}, "
                + "other: {cluster: others, %1$s, listen: {%2$s: '%3$s'}}}")
                .formatted("share: {durable: in-cluster}", protocol, other));
        Topic topic = newTopic();
        AutoCloseable holder = starter.start(broker.address(protocol), topic, true, new ArrayList<>());
        assertThatThrownBy(() -> starter.start(other, topic, true, new ArrayList<>()))
                .hasMessageContainingAll("in-cluster", "others", "share.durable");
        holder.close();
        broker.kill();
    }

    private void check(String cell, String address, Starter starter, boolean durable, Outcome want) throws Exception {
        Session publisher = session(Session.AUTO_ACKNOWLEDGE);
        Topic topic = publisher.createTopic(unique("topic"));
        List<List<String>> handled = new ArrayList<>();
        List<AutoCloseable> instances = new ArrayList<>();
        for (int i = 0; i < want.admitted; i++) {
            handled.add(Collections.synchronizedList(new ArrayList<>()));
            instances.add(starter.start(address, topic, durable, handled.get(i)));
        }

        AtomicBoolean restarting = new AtomicBoolean(true);
        Future<Integer> published = background(() -> publish(publisher, topic, restarting));
        for (int i = 0; i < want.admitted; i++) {
            List<String> own = handled.get(i);
            await(cell + ": instance " + i + " has work", () -> own.size() >= 5);
            instances.get(i).close();
            instances.set(i, starter.start(address, topic, durable, own));
        }
        restarting.set(false);
        List<String> events = numbers(published.get());
        await(cell + ": every event is handled",
                () -> handled.stream().mapToInt(List::size).sum() >= events.size() * want.copies);
        if (want.admitted == 1) {
            assertThatThrownBy(() -> starter.start(address, topic, durable, new ArrayList<>()), cell)
                    .hasMessageContaining("share");
        }
        for (AutoCloseable instance : instances) {
            instance.close();
        }
        disconnect(publisher);

        if (want.copies == 1) {
            assertSameTexts(handled.stream().flatMap(List::stream).toList(), events);
        } else {
            handled.forEach(own -> assertThat(own).as(cell).isEqualTo(events));
        }
    }

    private static int publish(Session session, Topic topic, AtomicBoolean going) throws JMSException {
        MessageProducer producer = session.createProducer(topic);
        int sent = 0;
        while (going.get() && sent < 5000) {
            producer.send(session.createTextMessage(Integer.toString(sent++)));
        }
        return sent;
    }
}
