package tidings.bench;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** One session of consumers. JMS runs its listeners one at a time; only the receipts are shared. */
final class Receiver {
    private static final long DAMAGED = -1;

    private final Job job;
    private final Session session;
    private final List<Integer> sources;
    private final List<MessageConsumer> consumers = new ArrayList<>();
    private final MessageProducer replier;
    private final byte[] model;
    private final ByteBuffer body;
    private final ByteBuffer receipt = ByteBuffer.allocate(4 * Long.BYTES);
    private final ByteArrayOutputStream receipts = new ByteArrayOutputStream();
    private long received;
    private volatile Message unacknowledged;

    Receiver(Role role, Connection connection, List<Integer> sources) throws JMSException {
        this.sources = sources;
        job = role.job;
        model = job.newBody().array();
        body = job.newBody();
        session = connection.createSession(
                false, job.ackEvery() == 1 ? Session.AUTO_ACKNOWLEDGE : Session.CLIENT_ACKNOWLEDGE);
        replier = job.sending().equals("request") ? session.createProducer(null) : null;
        for (int source : sources) {
            MessageConsumer consumer = subscribe(job.sources().get(source));
            consumers.add(consumer);
            consumer.setMessageListener(message -> {
                try {
                    receive(source, (BytesMessage) message);
                } catch (JMSException | RuntimeException cause) {
                    role.fail(cause);
                }
            });
        }
    }

    private MessageConsumer subscribe(Job.Place source) throws JMSException {
        String selector = source.selector().isEmpty() ? null : source.selector();
        if (source.subscription().isEmpty()) {
            return session.createConsumer(source.in(session), selector);
        }
        Topic topic = session.createTopic(source.name());
        return source.shared()
                ? session.createSharedDurableConsumer(topic, source.subscription(), selector)
                : session.createDurableSubscriber(topic, source.subscription(), selector, false);
    }

    private void receive(int source, BytesMessage message) throws JMSException {
        int length = model.length;
        boolean intact = message.getBodyLength() == length
                && message.readBytes(body.array()) == length
                && Arrays.equals(body.array(), Job.STAMP_BYTES, length, model, Job.STAMP_BYTES, length);
        long number = intact ? body.getLong(0) : DAMAGED;
        receipt.clear().putLong(source).putLong(number).putLong(body.getLong(Long.BYTES)).putLong(Job.now());
        receipts.writeBytes(receipt.array());
        if (replier != null) {
            Message reply = session.createMessage();
            reply.setLongProperty("request", number);
            replier.send(message.getJMSReplyTo(), reply, DeliveryMode.NON_PERSISTENT, Message.DEFAULT_PRIORITY, 0);
        }
        if (job.ackEvery() > 1) {
            unacknowledged = message;
            if (++received % job.ackEvery() == 0) {
                acknowledge();
            }
        }
    }

    private void acknowledge() throws JMSException {
        if (unacknowledged != null) {
            unacknowledged.acknowledge();
            unacknowledged = null;
        }
    }

    void moveReceipts(ByteArrayOutputStream into) {
        synchronized (receipts) {
            into.writeBytes(receipts.toByteArray());
            receipts.reset();
        }
    }

    /** Acknowledges what is left and closes the consumers. The connection must be stopped. */
    void stop() throws JMSException {
        acknowledge();
        for (MessageConsumer consumer : consumers) {
            consumer.close();
        }
    }

    /** Deletes the durable subscriptions that are not yet marked as deleted, and marks them. */
    void unsubscribe(boolean[] deleted) throws JMSException {
        for (int source : sources) {
            String subscription = job.sources().get(source).subscription();
            if (!subscription.isEmpty() && !deleted[source]) {
                session.unsubscribe(subscription);
                deleted[source] = true;
            }
        }
    }
}
