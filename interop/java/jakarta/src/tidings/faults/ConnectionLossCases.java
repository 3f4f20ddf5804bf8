package tidings.faults;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import tidings.runner.Case;
import tidings.runner.Proxy;
import tidings.support.JmsSuite;

/** Clients that die, stall or reconnect. */
public class ConnectionLossCases extends JmsSuite {
    @Case
    public void aLostConnectionRollsBackItsTransaction() throws Exception {
        Queue queue = newQueue();
        send(queue, "held");
        Proxy proxy = proxy();
        Session session = session(options().via(proxy.address()), SESSION_TRANSACTED);
        receive(session.createConsumer(queue));
        send(session, queue, List.of("uncommitted"));
        proxy.cut();
        MessageConsumer next = consumer(queue);
        Message held = receive(next);
        assertThat(text(held)).isEqualTo("held");
        assertThat(held.getJMSRedelivered()).isTrue();
        expectNothing(next);
    }

    @Case
    public void onlyTheMessageThatKillsItsConsumerIsDeadLettered() throws Exception {
        broker.dedicate("queues: {work: {max-deliveries: 5}}");
        Queue queue = queue("work");
        List<String> texts = new ArrayList<>(numbers(99));
        texts.add(30, "killer");
        sendAll(queue, texts);
        Proxy proxy = proxy();
        List<String> processed = new ArrayList<>();
        int crashes = 0;
        while (processed.size() < 99) {
            Session session = session(options().via(proxy.address()).prefetch(100), SESSION_TRANSACTED);
            MessageConsumer consumer = session.createConsumer(queue);
            while (processed.size() < 99) {
                String text = text(receive(consumer));
                if (text.equals("killer")) {
                    proxy.cut();
                    crashes++;
                    break;
                }
                session.commit();
                processed.add(text);
            }
        }
        assertSameTexts(processed, numbers(99));
        assertThat(crashes).isEqualTo(5);
        expect(deadLetters(null), "killer");
    }

    @Case
    public void theAcknowledgementDeadlineTakesMessagesBack() throws Exception {
        broker.dedicate("queues: {work: {ack-deadline: 2s}}");
        Queue queue = queue("work");
        sendAll(queue, numbers(10));
        MessageConsumer idler = session(CLIENT_ACKNOWLEDGE).createConsumer(queue);
        Message held = receive(idler);
        MessageConsumer next = consumer(queue);
        List<String> taken = new ArrayList<>();
        while (taken.size() < 10) {
            Message message = receive(next);
            assertThat(message.getJMSRedelivered()).isTrue();
            taken.add(text(message));
        }
        assertSameTexts(taken, numbers(10));
        next.close();
        send(queue, "later");
        try {
            held.acknowledge();
        } catch (JMSException e) {
            assertThat((Throwable) e).hasMessageContaining("closed");
        }
        expect(consumer(queue), "later");
    }

    @Case
    public void aResentMessageIsStoredOnce() throws Exception {
        broker.dedicate();
        Future<?> sending = sendUnconfirmed(proxy(), Proxy::cut);
        sending.get(PATIENCE, MILLISECONDS);
        expect(consumer(queue("work")), "once");
        expectNothing(deadLetters(null));
    }

    @Case
    public void aResentMessageIsDroppedEvenAfterItsOriginalIsConsumedAndTheBrokerCrashed() throws Exception {
        broker.dedicate();
        Future<?> sending = sendUnconfirmed(proxy(), proxy -> {
            Session session = session(SESSION_TRANSACTED);
            receive(session.createConsumer(queue("work")));
            session.commit();
            broker.kill();
            proxy.cut();
            broker.start();
        });
        sending.get(PATIENCE, MILLISECONDS);
        Session session = session(AUTO_ACKNOWLEDGE);
        expectNothing(session.createConsumer(session.createQueue("work")));
    }

    /** Something that goes wrong behind a proxy. */
    private interface Fault {
        void strike(Proxy proxy) throws JMSException;
    }

    /** Lets a fault strike when the broker has stored a message and its sender has not heard so. */
    private Future<?> sendUnconfirmed(Proxy proxy, Fault fault) throws Exception {
        Queue queue = queue("work");
        Session session = session(options().via(proxy.address()).failover(), AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(queue);
        // A first send makes sure that the producer has its credit.
        producer.send(session.createTextMessage("warm-up"));
        try (MessageConsumer consumer = session().createConsumer(queue)) {
            receive(consumer);
        }
        proxy.stall();
        Future<?> sending = background(() -> {
            producer.send(session.createTextMessage("once"));
            return null;
        });
        await("the message is stored", () -> browse(queue).contains("once"));
        assertThat(sending).isNotDone();
        fault.strike(proxy);
        return sending;
    }

    @Case
    public void consumersAreRestoredAfterACrash() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        Topic topic = newTopic();
        Session session = session(options().failover().clientId("shop").prefetch(10), AUTO_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        MessageConsumer durable = session.createDurableSubscriber(topic, "name");
        crashAndRestart();
        sendAll(queue, numbers(50));
        sendAll(topic, numbers(50));
        expect(consumer, numbers(50));
        expect(durable, numbers(50));
    }

    @Case
    public void pullsResumeAfterACut() throws Exception {
        Queue queue = newQueue();
        Proxy proxy = proxy();
        MessageConsumer consumer = session(options().via(proxy.address()).failover().prefetch(0), AUTO_ACKNOWLEDGE)
                .createConsumer(queue);
        expectNothing(consumer);
        proxy.cut();
        send(queue, "a", "b", "c");
        // While it is disconnected, the ActiveMQ client answers a pull by itself, with nothing.
        await("the first message comes", () -> consumer.receive(QUIET) != null);
        expect(consumer, "b", "c");
    }

    /** Qpid JMS has to wait for its stale socket to fall silent; its own cases cover that. */
    @Case(except = "qpid")
    public void aReconnectEvictsItsOwnStaleSocket() throws Exception {
        Topic topic = newTopic();
        Proxy proxy = proxy();
        String clientId = unique("client");
        Connection connection = connect(options().via(proxy.address()).failover().clientId(clientId));
        List<JMSException> errors = new CopyOnWriteArrayList<>();
        connection.setExceptionListener(errors::add);
        MessageConsumer subscriber = connection.createSession().createDurableSubscriber(topic, "name");
        for (String event : numbers(scaled(30, 1000))) {
            proxy.strand();
            send(topic, event);
            // An acknowledgement that was lost with the socket may bring an earlier event again.
            await("event " + event + " comes", () -> text(receive(subscriber)).equals(event));
        }
        assertThat(errors).isEmpty();
        assertThatThrownBy(() -> connect(options().clientId(clientId))).isInstanceOf(InvalidClientIDException.class);
    }
}
