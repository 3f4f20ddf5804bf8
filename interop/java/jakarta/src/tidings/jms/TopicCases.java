package tidings.jms;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Topic;
import java.util.List;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Topics and their unnamed subscribers. */
public class TopicCases extends JmsSuite {
    @Case
    public void everySubscriberGetsEverythingInOrder() throws Exception {
        Topic topic = newTopic();
        List<MessageConsumer> subscribers = List.of(consumer(topic), consumer(topic), consumer(topic));
        sendAll(topic, numbers(500));
        for (MessageConsumer subscriber : subscribers) {
            expect(subscriber, numbers(500));
        }
    }

    @Case
    public void aSubscriptionEndsWithItsConsumer() throws Exception {
        Topic topic = newTopic();
        session().createConsumer(topic).close();
        send(topic, "missed");
        MessageConsumer subscriber = session().createConsumer(topic);
        send(topic, "seen");
        expect(subscriber, "seen");
    }

    @Case
    public void aTopicAndAQueueMayShareAName() throws Exception {
        String name = unique("both");
        MessageConsumer subscriber = consumer(topic(name));
        send(queue(name), "queued");
        send(topic(name), "published");
        expect(subscriber, "published");
        expect(consumer(queue(name)), "queued");
    }

    @Case
    public void noLocalSkipsItsOwnConnection() throws Exception {
        Topic topic = newTopic();
        Connection connection = connect();
        MessageConsumer subscriber = connection.createSession().createConsumer(topic, null, true);
        send(connection.createSession(), topic, List.of("own"));
        send(topic, "foreign");
        expect(subscriber, "foreign");
    }

    @Case
    public void aSlowSubscriberLosesNothingAndHoldsUpNobody() throws Exception {
        Topic topic = newTopic();
        MessageConsumer slow = session(options().prefetch(10), AUTO_ACKNOWLEDGE).createConsumer(topic);
        MessageConsumer quick = consumer(topic);
        MessageProducer producer = session().createProducer(topic);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (String text : numbers(2500)) {
            producer.send(session().createTextMessage(text));
        }
        expect(quick, numbers(2500));
        expect(slow, numbers(2500));
    }

    @Case
    public void prefetchZeroWorksOnATopic() throws Exception {
        Topic topic = newTopic();
        MessageConsumer subscriber = session(options().prefetch(0), AUTO_ACKNOWLEDGE).createConsumer(topic);
        send(topic, "a", "b");
        expect(subscriber, "a", "b");
    }
}
