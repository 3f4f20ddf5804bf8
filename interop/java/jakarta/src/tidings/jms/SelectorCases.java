package tidings.jms;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** Selectors see a client's own encoding of headers and properties. */
public class SelectorCases extends JmsSuite {
    private static final List<String> MATCHING = List.of(
            "region = 'EU'", "region IN ('EU', 'US')", "region LIKE 'E_'", "region <> 'US'", "city = 'Zürich 世'",
            "code LIKE '100!%' ESCAPE '!'", "amount BETWEEN 10 AND 20", "amount * 2 + 1 = 31", "amount = 15.0",
            "weight > 2.4 AND weight < 2.6", "tiny = 1", "urgent", "urgent = TRUE", "missing IS NULL",
            "missing = 1 OR urgent", "JMSPriority = 4", "JMSDeliveryMode = 'PERSISTENT'", "JMSType = 'order'",
            "JMSCorrelationID = 'c1'", "JMSTimestamp > 0", "JMSMessageID LIKE 'ID:%'", "JMSXGroupID = 'g'");
    private static final List<String> NOT_MATCHING = List.of(
            "region = 'eu'", "Region = 'EU'", "region NOT IN ('EU')", "amount = '15'", "region > 1", "NOT urgent",
            "missing = 1", "NOT (missing = 1)", "missing <> 1", "missing NOT LIKE 'x'", "amount / 0 = 1",
            "JMSDeliveryMode = 'NON_PERSISTENT'");

    private static void describeOrder(Message message) throws JMSException {
        message.setStringProperty("region", "EU");
        message.setStringProperty("city", "Zürich 世");
        message.setStringProperty("code", "100%");
        message.setStringProperty("JMSXGroupID", "g");
        message.setIntProperty("amount", 15);
        message.setFloatProperty("weight", 2.5f);
        message.setByteProperty("tiny", (byte) 1);
        message.setBooleanProperty("urgent", true);
        message.setJMSType("order");
        message.setJMSCorrelationID("c1");
    }

    @Case
    public void eachSubscriberGetsWhatItSelects() throws Exception {
        Topic topic = newTopic();
        Session session = session(AUTO_ACKNOWLEDGE);
        Inbox matched = new Inbox();
        for (String selector : Stream.concat(NOT_MATCHING.stream(), MATCHING.stream()).toList()) {
            session.createConsumer(topic, selector).setMessageListener(message -> matched.add(selector));
        }
        send(topic, "order", SelectorCases::describeOrder);
        assertSameTexts(matched.takeExactly(MATCHING.size()), MATCHING);
    }

    @Case
    public void aQueueKeepsWhatNobodySelects() throws Exception {
        Queue queue = newQueue();
        MessageConsumer european = consumer(queue, "region = 'EU'");
        send(queue, "a", property("region", "US"));
        send(queue, "b", property("region", "EU"));
        send(queue, "c");
        expect(european, "b");
        expect(consumer(queue), "a", "c");
    }

    @Case
    public void manyEqualitySubscribersEachGetTheirOwn() throws Exception {
        Topic topic = newTopic();
        Session session = session(AUTO_ACKNOWLEDGE);
        List<MessageConsumer> subscribers = new ArrayList<>();
        for (String customer : numbers(100)) {
            subscribers.add(session.createConsumer(topic, "customer = '" + customer + "'"));
        }
        sendAll(topic, numbers(100), message -> message.setStringProperty("customer", text(message)));
        for (int customer = 0; customer < 100; customer++) {
            assertThat(text(receive(subscribers.get(customer)))).isEqualTo(Integer.toString(customer));
        }
    }
}
