package tidings.sharing;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.jms.connection.SingleConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import tidings.runner.Case;
import tidings.runner.Proxy;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** Factory settings give unchanged JMS 1.1 applications shared and lingering subscriptions. */
public class PolicyCases extends JmsSuite {
    private MessageConsumer instance(Topic topic) throws JMSException {
        return session(options().clientId("shop"), AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "emails");
    }

    @Case
    public void threeDurableSubscribersShareEachEventOnce() throws Exception {
        broker.dedicate("factories: {default: {share: {durable: always}}}");
        Topic topic = newTopic();
        Inbox inbox = new Inbox();
        Set<Integer> busy = ConcurrentHashMap.newKeySet();
        for (int instance : List.of(1, 2, 3)) {
            instance(topic).setMessageListener(message -> {
                busy.add(instance);
                inbox.onMessage(message);
            });
        }
        sendAll(topic, numbers(1000));
        assertSameTexts(inbox.takeExactly(1000), numbers(1000));
        assertThat(busy).containsExactlyInAnyOrder(1, 2, 3);
    }

    /** Where a client id may repeat, nothing tells Qpid JMS's stale socket from a sibling until it times out. */
    @Case(except = "qpid")
    public void aReconnectEvictsNoSibling() throws Exception {
        broker.dedicate("factories: {default: {share: {durable: always}}}");
        Topic topic = newTopic();
        MessageConsumer sibling = instance(topic);
        Proxy proxy = proxy();
        Session session = session(options().via(proxy.address()).failover().clientId("shop"), AUTO_ACKNOWLEDGE);
        MessageConsumer reconnecting = session.createDurableSubscriber(topic, "emails");
        proxy.strand();
        await("the reconnected instance gets an event", () -> {
            send(topic, "event");
            return reconnecting.receive(QUIET) != null;
        });
        reconnecting.close();
        send(topic, "last");
        await("the sibling gets the last event", () -> text(receive(sibling)).equals("last"));
    }

    @Case
    public void aRefusalNamesTheSettingThatWouldShare() throws Exception {
        broker.dedicate("factories: {default: {share: {durable: never}}}");
        Topic topic = newTopic();
        instance(topic);
        assertThatThrownBy(() -> instance(topic)).isInstanceOf(JMSException.class)
                .hasMessageContainingAll("shop", "share");
    }

    @Case
    public void lingerGivesSpringsUncachedContainerEveryEventInOrder() throws Exception {
        broker.dedicate("factories: {default: {linger: 30s}}");
        Topic topic = newTopic();
        SingleConnectionFactory factory = new SingleConnectionFactory(factory(options()));
        closing(factory::destroy);
        // The subscription has to exist before the first event, as it would after the container's first poll.
        factory.createConnection().createSession().createConsumer(topic).close();
        Inbox inbox = new Inbox();
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory);
        container.setDestination(topic);
        container.setMessageListener(inbox);
        container.setCacheLevel(DefaultMessageListenerContainer.CACHE_NONE);
        container.setReceiveTimeout(100);
        container.afterPropertiesSet();
        closing(container::shutdown);
        container.start();
        MessageProducer producer = session().createProducer(topic);
        List<String> events = numbers(scaled(300, 2000));
        for (String event : events) {
            producer.send(session().createTextMessage(event));
            Thread.sleep(1); // About 1,000 events a second.
        }
        assertThat(inbox.takeExactly(events.size())).isEqualTo(events);
    }

    @Case
    public void lingerBridgesConnectionsThatHaveTheSameClientId() throws Exception {
        broker.dedicate("factories: {default: {linger: 30s}}");
        Topic topic = newTopic();
        JmsTemplate template = new JmsTemplate(factory(options().clientId("poller")));
        template.setReceiveTimeout(1);
        assertThat(template.receive(topic)).isNull();
        sendAll(topic, numbers(20));
        template.setReceiveTimeout(PATIENCE);
        for (String event : numbers(20)) {
            Message message = template.receive(topic);
            assertThat(text(message)).isEqualTo(event);
            assertThat(message.getJMSRedelivered()).isFalse();
        }
    }

    @Case
    public void aLingeringSubscriptionEndsWhenItsTimeRunsOut() throws Exception {
        broker.dedicate("factories: {default: {linger: 100ms}}");
        Topic topic = newTopic();
        await("an event is lost with the subscription", () -> {
            session().createConsumer(topic).close();
            send(topic, "event");
            Thread.sleep(200); // Staying away is what the case is about.
            try (MessageConsumer consumer = session().createConsumer(topic)) {
                return consumer.receive(QUIET) == null;
            }
        });
    }
}
