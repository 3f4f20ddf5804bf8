package tidings.qpid;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** Shared subscriptions (JMS 8.3.2 and 8.3.4). */
public class SharedCases extends JmsSuite {
    /** Opens one instance's consumer. */
    private interface Subscriber {
        MessageConsumer subscribe(Session session) throws JMSException;
    }

    private List<Inbox> threeInstances(Subscriber subscriber) throws JMSException {
        List<Inbox> inboxes = List.of(new Inbox(), new Inbox(), new Inbox());
        for (Inbox inbox : inboxes) {
            subscriber.subscribe(session(AUTO_ACKNOWLEDGE)).setMessageListener(inbox);
        }
        return inboxes;
    }

    private static void expectShared(List<Inbox> inboxes, List<String> texts) throws Exception {
        await("all events arrive", () -> inboxes.stream().mapToInt(Inbox::size).sum() >= texts.size());
        List<String> received = new ArrayList<>();
        for (Inbox inbox : inboxes) {
            assertThat(inbox.size()).as("an instance's share").isPositive();
            received.addAll(inbox.takeExactly(inbox.size()));
        }
        assertSameTexts(received, texts);
    }

    @Case
    public void instancesShareEventsBySubscriptionOrByVirtualTopic() throws Exception {
        Topic topic = newTopic();
        String name = unique("name");
        String virtual = unique("VirtualTopic.T");
        List<Inbox> durable = threeInstances(session -> session.createSharedDurableConsumer(topic, name));
        List<Inbox> nonDurable = threeInstances(session -> session.createSharedConsumer(topic, name));
        List<Inbox> queued = threeInstances(session -> session.createConsumer(queue("Consumer.A." + virtual)));
        sendAll(topic, numbers(3000));
        sendAll(topic(virtual), numbers(3000));
        expectShared(durable, numbers(3000));
        expectShared(nonDurable, numbers(3000));
        expectShared(queued, numbers(3000));
    }

    @Case
    public void aDurableOneCollectsWhileNobodyListensAndSurvivesACrash() throws Exception {
        broker.dedicate();
        Topic topic = newTopic();
        session().createSharedDurableConsumer(topic, "name", "JMSType = 'wanted'").close();
        send(topic, "unwanted");
        send(topic, "wanted", message -> message.setJMSType("wanted"));
        crashAndRestart();
        expect(session().createSharedDurableConsumer(topic, "name", "JMSType = 'wanted'"), "wanted");
    }

    @Case
    public void aNonDurableOneEndsWithItsLastConsumer() throws Exception {
        Topic topic = newTopic();
        String name = unique("name");
        MessageConsumer first = session().createSharedConsumer(topic, name);
        MessageConsumer second = session().createSharedConsumer(topic, name);
        send(topic, "a", "b");
        first.close();
        expectInAnyOrder(second, List.of("a", "b"));
        send(topic, "left behind");
        second.close();
        expectNothing(session().createSharedConsumer(topic, name));
    }

    @Case
    public void aClientIdMakesAnotherSubscriptionOfTheSameName() throws Exception {
        Topic topic = newTopic();
        String name = unique("name");
        Session identified = session(options().clientId(unique("client")), AUTO_ACKNOWLEDGE);
        MessageConsumer own = identified.createSharedDurableConsumer(topic, name);
        MessageConsumer global = session().createSharedDurableConsumer(topic, name);
        send(topic, "a", "b");
        expect(own, "a", "b");
        expect(global, "a", "b");
    }

    @Case
    public void aConflictIsRefusedAndCostsTheSubscriptionNothing() throws Exception {
        Topic topic = newTopic();
        String name = unique("name");
        MessageConsumer first = session().createSharedDurableConsumer(topic, name);
        send(topic, "kept");
        Session other = session(AUTO_ACKNOWLEDGE);
        assertThatThrownBy(() -> other.createSharedDurableConsumer(newTopic(), name)).hasMessageContaining(name);
        assertThatThrownBy(() -> other.createSharedDurableConsumer(topic, name, "a = 1")).hasMessageContaining(name);
        assertThatThrownBy(() -> other.unsubscribe(name)).isInstanceOf(JMSException.class).hasMessageContaining(name);
        first.close();
        expect(other.createSharedDurableConsumer(topic, name), "kept");
    }

    @Case
    public void anIdleUnsharedSubscriptionCannotBeShared() throws Exception {
        Topic topic = newTopic();
        Connection connection = connect(options().clientId(unique("client")));
        Session session = connection.createSession();
        session.createDurableConsumer(topic, "name").close();
        send(topic, "kept");
        assertThatThrownBy(() -> session.createSharedDurableConsumer(topic, "name")).isInstanceOf(JMSException.class);
        expect(session.createDurableConsumer(topic, "name"), "kept");
    }

    @Case
    public void unsubscribingNeedsNoClientId() throws Exception {
        Topic topic = newTopic();
        String name = unique("name");
        session().createSharedDurableConsumer(topic, name).close();
        send(topic, "dropped");
        session(AUTO_ACKNOWLEDGE).unsubscribe(name);
        assertThatThrownBy(() -> session().unsubscribe(name)).isInstanceOf(InvalidDestinationException.class);
        expectNothing(session().createSharedDurableConsumer(topic, name));
    }
}
