package tidings.faults;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Future;
import tidings.runner.Case;
import tidings.support.JmsSuite;
import tidings.support.Options;

/** What survives kill -9 of the broker. */
public class CrashCases extends JmsSuite {
    @Case
    public void confirmedWorkSurvivesAndOpenWorkDoesNot() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        send(queue, "taken", "held", "waiting");
        send(queue, "urgent", DeliveryMode.PERSISTENT, 9, 0);
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        assertThat(receive(consumer, 2)).containsExactly("urgent", "taken");
        send(session, queue, List.of("committed"));
        session.commit();
        receive(consumer);
        send(session, queue, List.of("uncommitted"));
        send(queue, "transient", DeliveryMode.NON_PERSISTENT, 4, 0);
        send(queue, "pressing", DeliveryMode.PERSISTENT, 8, 0);
        crashAndRestart();
        expect(consumer(queue), "pressing", "held", "waiting", "committed");
    }

    @Case
    public void subscriptionsAndConsumerQueuesSurviveFromTheirCreation() throws Exception {
        broker.dedicate();
        Topic topic = topic("VirtualTopic.orders");
        Session owner = session(options().clientId("shop"), AUTO_ACKNOWLEDGE);
        owner.createDurableSubscriber(topic, "gone").close();
        owner.unsubscribe("gone");
        owner.createDurableSubscriber(topic, "european", "region = 'EU'", false);
        Queue queue = queue("Consumer.A.VirtualTopic.orders");
        consumer(queue);
        crashAndRestart();
        send(topic, "eu", property("region", "EU"));
        send(topic, "us", property("region", "US"));
        crashAndRestart();
        Session returned = session(options().clientId("shop"), AUTO_ACKNOWLEDGE);
        expect(returned.createDurableSubscriber(topic, "european", "region = 'EU'", false), "eu");
        expect(consumer(queue), "eu", "us");
        assertThatThrownBy(() -> returned.unsubscribe("gone")).isInstanceOf(InvalidDestinationException.class);
    }

    @Case
    public void deliveryCountsAndDeadLettersSurvive() throws Exception {
        broker.dedicate("queues: {work: {max-deliveries: 3, dead-letter: failed}}");
        Queue queue = queue("work");
        send(queue, "poison");
        for (int delivery = 1; delivery <= 3; delivery++) {
            try (Connection connection = connect()) {
                Message message = receive(connection.createSession(CLIENT_ACKNOWLEDGE).createConsumer(queue));
                assertThat(deliveryCount(message)).isEqualTo(delivery);
            }
            crashAndRestart();
        }
        expect(consumer(queue("failed")), "poison");
        assertThat(browse(queue)).isEmpty();
    }

    @Case
    public void aMessageThatWasOutIsRedeliveredEvenToAClientThatAllowsNoRetry() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        Queue unread = newQueue();
        send(queue, "out");
        send(unread, "waiting");
        assertThat(receive(session(CLIENT_ACKNOWLEDGE).createConsumer(queue)).getJMSRedelivered()).isFalse();
        crashAndRestart();
        Options noRetry = flavour.equals("qpid") ? options()
                : options().with("jms.redeliveryPolicy.maximumRedeliveries=0");
        Message again = receive(session(noRetry, SESSION_TRANSACTED).createConsumer(queue));
        assertThat(again.getJMSRedelivered()).isTrue();
        assertThat(deliveryCount(again)).isEqualTo(2);
        assertThat(receive(consumer(unread)).getJMSRedelivered()).isFalse();
    }

    @Case
    public void aConsumerQueueRemembersItsSelectorAndNotABrowsers() throws Exception {
        broker.dedicate("virtual-topics: [{topics: 'VirtualTopic.>', prefix: 'Consumer.*.', selector-aware: true}]");
        Queue queue = queue("Consumer.A.VirtualTopic.orders");
        session().createConsumer(queue, "region = 'EU'").close();
        assertThat(browse(queue)).isEmpty();
        crashAndRestart();
        sendAll(topic("VirtualTopic.orders"), numbers(10), property("region", "EU"));
        sendAll(topic("VirtualTopic.orders"), numbers(10, 20), property("region", "US"));
        assertThat(browse(queue)).isEqualTo(numbers(10));
    }

    @Case
    public void fanOutIsAllOrNothing() throws Exception {
        broker.dedicate("routes: [{from: 'topic:list', to: [to.0, to.1, to.2, to.3, to.4]}]");
        List<Queue> virtual = new ArrayList<>();
        List<Queue> listed = new ArrayList<>();
        for (String name : numbers(5)) {
            virtual.add(existingQueue("Consumer." + name + ".VirtualTopic.events"));
            listed.add(queue("to." + name));
        }
        List<String> confirmedVirtual = Collections.synchronizedList(new ArrayList<>());
        List<String> confirmedListed = Collections.synchronizedList(new ArrayList<>());
        Random random = new Random(1);
        for (int crash = 0; crash < scaled(5, 50); crash++) {
            int goal = confirmedVirtual.size() + 1 + random.nextInt(50);
            Future<?> first = publishUntilCrash(topic("VirtualTopic.events"), confirmedVirtual);
            Future<?> second = publishUntilCrash(topic("list"), confirmedListed);
            await("enough is published", () -> confirmedVirtual.size() >= goal && !confirmedListed.isEmpty());
            crashAndRestart();
            first.get();
            second.get();
        }
        assertAllHold(virtual, confirmedVirtual);
        assertAllHold(listed, confirmedListed);
    }

    private Future<?> publishUntilCrash(Topic topic, List<String> confirmed) throws JMSException {
        Session session = session(AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(topic);
        return background(() -> {
            try {
                while (true) {
                    String text = unique("event");
                    producer.send(session.createTextMessage(text));
                    confirmed.add(text);
                }
            } catch (JMSException crash) {
                return crash;
            }
        });
    }

    private void assertAllHold(List<Queue> queues, List<String> confirmed) throws JMSException {
        List<String> held = browse(queues.get(0));
        Set<String> distinct = new HashSet<>(held);
        assertThat(held).hasSameSizeAs(distinct);
        assertThat(confirmed).allMatch(distinct::contains);
        for (Queue queue : queues) {
            assertThat(browse(queue)).isEqualTo(held);
        }
    }

    @Case
    public void aDuplicateKeyOutlivesItsMessageAndACrash() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        send(queue, "original", property("_AMQ_DUPL_ID", "key"));
        Session session = session(SESSION_TRANSACTED);
        receive(session.createConsumer(queue));
        session.commit();
        crashAndRestart();
        send(queue, "copy", property("_AMQ_DUPL_ID", "key"));
        send(queue, "other", property("_AMQ_DUPL_ID", "other key"));
        expect(consumer(queue), "other");
    }

    @Case
    public void aDuplicateKeyIsForgottenAfterItsWindow() throws Exception {
        broker.dedicate("duplicate-window: 300ms");
        Queue queue = newQueue();
        long start = System.currentTimeMillis();
        await("the key is accepted again", () -> {
            send(queue, "again", property("_AMQ_DUPL_ID", "key"));
            return browse(queue).size() > 1;
        });
        assertThat(System.currentTimeMillis() - start).isGreaterThanOrEqualTo(299);
    }
}
