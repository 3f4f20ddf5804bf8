package tidings.activemq;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Composite names, destination options and advisories. */
public class DestinationCases extends JmsSuite {
    private final String stem = unique("stem");

    @Case
    public void aCompositeSendReachesEachMemberOnce() throws Exception {
        MessageConsumer subscriber = consumer(topic(stem));
        Queue composite = queue("%1$s.a, %1$s.b,%1$s.a,topic://%1$s".formatted(stem));
        send(composite, "copy");
        expect(subscriber, "copy");
        for (Queue member : List.of(queue(stem + ".a"), queue(stem + ".b"))) {
            MessageConsumer consumer = session().createConsumer(member);
            assertThat(receive(consumer).getJMSDestination()).isEqualTo(member);
            expectNothing(consumer);
        }
    }

    @Case
    public void aCompositeConsumerTakesFromEachMember() throws Exception {
        MessageConsumer consumer = consumer(queue("%1$s.a,%1$s.b".formatted(stem)));
        MessageConsumer subscriber = consumer(topic("%1$s.a,%1$s.b".formatted(stem)));
        send(queue(stem + ".a"), "a");
        send(queue(stem + ".b"), "b");
        send(topic(stem + ".a"), "c");
        send(topic(stem + ".b"), "d");
        expectInAnyOrder(consumer, List.of("a", "b"));
        expect(subscriber, "c", "d");
    }

    @Case
    public void aVirtualTopicsCopyNamesItsQueueAndItsOrigin() throws Exception {
        Queue queue = existingQueue("Consumer.A.VirtualTopic." + stem);
        Message sent = send(topic("VirtualTopic." + stem), "event");
        ActiveMQMessage copy = (ActiveMQMessage) receive(consumer(queue));
        assertThat(copy.getJMSMessageID()).isEqualTo(sent.getJMSMessageID());
        assertThat(copy.getJMSDestination()).isEqualTo(queue);
        assertThat(copy.getOriginalDestination()).isEqualTo(sent.getJMSDestination());
    }

    @Case
    public void anExclusiveConsumerTakesAllAndHandsOver() throws Exception {
        MessageConsumer ordinary = consumer(queue(stem));
        MessageConsumer first = consumer(queue(stem + "?consumer.exclusive=true"));
        MessageConsumer second = consumer(queue(stem + "?consumer.exclusive=true"));
        sendAll(queue(stem), numbers(30));
        assertThat(receive(first, 10)).isEqualTo(numbers(10));
        first.close();
        assertThat(receive(second, 10)).isEqualTo(numbers(10, 20));
        second.close();
        expect(ordinary, numbers(20, 30));
    }

    @Case
    public void aLowerPriorityConsumerGetsOnlyTheOverflow() throws Exception {
        MessageConsumer spare = consumer(queue(stem));
        MessageConsumer preferred = consumer(queue(stem + "?consumer.priority=10&consumer.prefetchSize=5"));
        sendAll(queue(stem), numbers(20));
        expect(spare, numbers(5, 20));
        expect(preferred, numbers(5));
    }

    @Case
    public void aNegativeSequenceEndsAGroup() throws Exception {
        Queue queue = queue(stem);
        MessageConsumer owner = session(CLIENT_ACKNOWLEDGE).createConsumer(queue);
        send(queue, "first", group("g"));
        assertThat(receive(owner).getBooleanProperty("JMSXGroupFirstForConsumer")).isTrue();
        MessageConsumer preferred = consumer(queue(stem + "?consumer.priority=10"));
        send(queue, "last", message -> {
            group("g").fill(message);
            message.setIntProperty("JMSXGroupSeq", -1);
        });
        Message last = receive(owner);
        assertThat(last.getBooleanProperty("JMSXGroupFirstForConsumer")).isFalse();
        last.acknowledge();
        send(queue, "anew", group("g"));
        assertThat(receive(preferred).getBooleanProperty("JMSXGroupFirstForConsumer")).isTrue();
    }

    @Case
    public void destroyingAQueueDiscardsItsMessages() throws Exception {
        Queue queue = queue(stem);
        ActiveMQConnection connection = (ActiveMQConnection) connect();
        try (MessageConsumer consumer = consumer(queue, "never = TRUE")) {
            send(queue, "doomed");
            expectNothing(consumer);
            assertThatThrownBy(() -> connection.destroyDestination((ActiveMQDestination) queue))
                    .isInstanceOf(JMSException.class);
        }
        await("the queue is destroyed", () -> destroys(connection, queue));
        assertThat(browse(queue)).isEmpty();
    }

    private static boolean destroys(ActiveMQConnection connection, Queue queue) {
        try {
            connection.destroyDestination((ActiveMQDestination) queue);
            return true;
        } catch (JMSException stillInUse) {
            return false;
        }
    }

    @Case
    public void advisoriesKeepComingBeyondTheirPrefetch() throws Exception {
        broker.dedicate();
        ActiveMQConnection watcher = (ActiveMQConnection) connect();
        for (int round = 0; round < 600; round++) {
            session().createTemporaryQueue().delete();
        }
        TemporaryQueue last = session().createTemporaryQueue();
        await("the watcher knows the queue", () -> !watcher.isDeleted((ActiveMQDestination) last));
        last.delete();
        await("the watcher knows it is gone", () -> watcher.isDeleted((ActiveMQDestination) last));
    }
}
