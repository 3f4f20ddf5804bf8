package tidings.jms;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** The acknowledgement modes of JMS, and redelivery without transactions. */
public class AcknowledgeCases extends JmsSuite {
    @Case
    public void everyModeGetsPastThePrefetchAndSettles() throws Exception {
        for (int mode : List.of(AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE)) {
            Queue queue = newQueue();
            sendAll(queue, numbers(101));
            try (Connection connection = connect(options().prefetch(10))) {
                MessageConsumer consumer = connection.createSession(mode).createConsumer(queue);
                assertThat(receive(consumer, 100)).isEqualTo(numbers(100));
                receive(consumer).acknowledge();
            }
            assertThat(browse(queue)).as("left in mode %d", mode).isEmpty();
        }
    }

    @Case
    public void lazyAcknowledgementKeepsATopicFlowing() throws Exception {
        Topic topic = newTopic();
        MessageConsumer subscriber = session(options().prefetch(10), DUPS_OK_ACKNOWLEDGE).createConsumer(topic);
        sendAll(topic, numbers(103));
        expect(subscriber, numbers(103));
    }

    @Case
    public void onlySeenMessagesAreMarkedWhenASessionCloses() throws Exception {
        Queue queue = newQueue();
        send(queue, "acknowledged", "seen", "unseen");
        try (Session session = session(CLIENT_ACKNOWLEDGE)) {
            MessageConsumer consumer = session.createConsumer(queue);
            receive(consumer).acknowledge();
            receive(consumer);
        }
        MessageConsumer next = consumer(queue);
        Message seen = receive(next);
        assertThat(text(seen)).isEqualTo("seen");
        assertThat(seen.getJMSRedelivered()).isTrue();
        assertThat(deliveryCount(seen)).isEqualTo(2);
        assertThat(receive(next).getJMSRedelivered()).isFalse();
    }

    @Case
    public void recoverRedeliversInOrder() throws Exception {
        Queue queue = newQueue();
        send(queue, "a", "b", "c");
        Session session = session(CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        receive(consumer, 2);
        session.recover();
        Message again = receive(consumer);
        assertThat(again.getJMSRedelivered()).isTrue();
        expect(consumer, "b", "c");
        again.acknowledge();
        disconnect(session);
        assertThat(browse(queue)).isEmpty();
    }

    @Case
    public void aListenerThatAlwaysThrowsEndsInADeadLetter() throws Exception {
        Queue queue = newQueue();
        Message poison = send(queue, "poison");
        consumer(queue).setMessageListener(message -> {
            throw new IllegalArgumentException("a listener that fails on purpose");
        });
        expect(deadLettersOf(poison), "poison");
    }

    @Case
    public void theBrokerDeadLettersAfterTheSeventhConsumerFails() throws Exception {
        Queue queue = newQueue();
        Message poison = send(queue, "poison");
        Connection connection = connect();
        for (int delivery = 1; delivery <= 7; delivery++) {
            try (Session session = connection.createSession(CLIENT_ACKNOWLEDGE)) {
                assertThat(deliveryCount(receive(session.createConsumer(queue)))).isEqualTo(delivery);
            }
        }
        Message dead = receive(deadLettersOf(poison));
        assertThat(dead.getStringProperty("dlqDeliveryFailureCause")).isNotBlank();
        assertThat(deliveryCount(dead)).isEqualTo(1);
        assertThat(browse(queue)).isEmpty();
    }
}
