package tidings.jms;

import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** Virtual topics and wildcards, which need no configuration. */
public class FanOutCases extends JmsSuite {
    private final String stem = unique("stem");

    @Case
    public void eachConsumerQueueAndSubscriberGetsACopy() throws Exception {
        Topic topic = topic("VirtualTopic." + stem);
        Queue first = existingQueue("Consumer.A.VirtualTopic." + stem);
        Queue second = existingQueue("Consumer.B.VirtualTopic." + stem);
        MessageConsumer subscriber = consumer(topic);
        sendAll(topic, numbers(100));
        expect(subscriber, numbers(100));
        // One connection takes both copies, which a client's audit must not mistake for duplicates.
        expect(session().createConsumer(first), numbers(100));
        expect(session().createConsumer(second), numbers(100));
    }

    @Case
    public void instancesShareAConsumerQueue() throws Exception {
        Inbox inbox = new Inbox();
        for (int instance = 0; instance < 3; instance++) {
            consumer(queue("Consumer.A.VirtualTopic." + stem)).setMessageListener(inbox);
        }
        sendAll(topic("VirtualTopic." + stem), numbers(300));
        assertSameTexts(inbox.takeExactly(300), numbers(300));
    }

    @Case
    public void copiesThatFailInTwoQueuesMakeTwoDeadLetters() throws Exception {
        List<Queue> queues = List.of(existingQueue("Consumer.A.VirtualTopic." + stem),
                existingQueue("Consumer.B.VirtualTopic." + stem));
        Message poison = send(topic("VirtualTopic." + stem), "poison");
        Session session = session(SESSION_TRANSACTED);
        for (Queue queue : queues) {
            MessageConsumer consumer = session.createConsumer(queue);
            for (int delivery = 0; delivery < 7; delivery++) {
                receive(consumer);
                session.rollback();
            }
        }
        expect(deadLettersOf(poison), "poison", "poison");
    }

    @Case
    public void wildcardsMatchTopics() throws Exception {
        MessageConsumer one = consumer(topic(stem + ".*"));
        MessageConsumer any = consumer(topic(stem + ".>"));
        MessageConsumer middle = consumer(topic(stem + ".*.b"));
        for (String suffix : List.of("", ".a", ".a.b", "x.a")) {
            send(topic(stem + suffix), suffix);
        }
        expect(one, ".a");
        expect(any, "", ".a", ".a.b");
        expect(middle, ".a.b");
    }

    @Case
    public void aWildcardConsumesFromPresentAndFutureQueues() throws Exception {
        Queue present = queue(stem + ".present");
        Queue future = queue(stem + ".future");
        send(present, "a");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue(stem + ".*"));
        send(future, "b");
        expectInAnyOrder(consumer, List.of("a", "b"));
        session.commit();
        disconnect(session);
        assertThat(browse(present)).isEmpty();
        assertThat(browse(future)).isEmpty();
    }
}
