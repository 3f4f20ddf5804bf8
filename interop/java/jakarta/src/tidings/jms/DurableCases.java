package tidings.jms;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Unshared durable subscriptions and client ids. */
public class DurableCases extends JmsSuite {
    private final String clientId = unique("client");

    private Session owner() throws JMSException {
        return session(options().clientId(clientId), AUTO_ACKNOWLEDGE);
    }

    @Case
    public void aSubscriptionCollectsWhileItsClientIsAway() throws Exception {
        Topic topic = newTopic();
        try (Connection connection = connect(options().clientId(clientId))) {
            connection.createSession().createDurableSubscriber(topic, "name");
        }
        sendAll(topic, numbers(300));
        send(topic, "last", "of all");
        MessageConsumer subscriber = owner().createDurableSubscriber(topic, "name");
        assertThat(receive(subscriber, 300)).isEqualTo(numbers(300));
        expect(subscriber, "last", "of all");
    }

    @Case
    public void theKeyIsClientIdAndName() throws Exception {
        Topic topic = newTopic();
        Session owner = owner();
        Session stranger = session(options().clientId(unique("client")), AUTO_ACKNOWLEDGE);
        List<MessageConsumer> subscribers = List.of(owner.createDurableConsumer(topic, "one"),
                owner.createDurableConsumer(topic, "two"), stranger.createDurableConsumer(topic, "one"));
        send(topic, "event");
        for (MessageConsumer subscriber : subscribers) {
            expect(subscriber, "event");
        }
    }

    @Case
    public void unsubscribingDiscardsTheBacklog() throws Exception {
        Topic topic = newTopic();
        Session owner = owner();
        owner.createDurableSubscriber(topic, "name").close();
        send(topic, "old");
        owner.unsubscribe("name");
        MessageConsumer subscriber = owner.createDurableSubscriber(topic, "name");
        send(topic, "new");
        expect(subscriber, "new");
    }

    @Case
    public void anotherTopicStartsAfresh() throws Exception {
        Topic before = newTopic();
        Topic after = newTopic();
        Session owner = owner();
        owner.createDurableSubscriber(before, "name").close();
        send(before, "old");
        MessageConsumer subscriber = owner.createDurableSubscriber(after, "name");
        send(before, "old");
        send(after, "new");
        expect(subscriber, "new");
    }

    @Case
    public void noLocalFollowsTheClientIdAcrossConnections() throws Exception {
        Topic topic = newTopic();
        try (Connection connection = connect(options().clientId(clientId))) {
            connection.createSession().createDurableSubscriber(topic, "name", null, true);
        }
        Session owner = owner();
        send(owner, topic, List.of("own"));
        send(topic, "foreign");
        expect(owner.createDurableSubscriber(topic, "name", null, true), "foreign");
    }

    @Case
    public void anActiveSubscriptionRefusesASecondConsumerAndUnsubscribing() throws Exception {
        Topic topic = newTopic();
        Session owner = owner();
        MessageConsumer subscriber = owner.createDurableSubscriber(topic, "name");
        assertThatThrownBy(() -> owner.createDurableSubscriber(topic, "name")).isInstanceOf(JMSException.class);
        assertThatThrownBy(() -> owner.unsubscribe("name")).isInstanceOf(JMSException.class);
        send(topic, "event");
        expect(subscriber, "event");
    }

    @Case
    public void unsubscribingAnUnknownNameIsRefused() throws Exception {
        Session owner = owner();
        assertThatThrownBy(() -> owner.unsubscribe("unknown")).isInstanceOf(InvalidDestinationException.class);
    }

    @Case
    public void aClientIdIsUniqueUntilItsConnectionCloses() throws Exception {
        Connection first = connect(options().clientId(clientId));
        assertThatThrownBy(this::owner).isInstanceOf(InvalidClientIDException.class).hasMessageContaining(clientId);
        first.close();
        assertThat(connect(options().clientId(clientId)).getClientID()).isEqualTo(clientId);
    }
}
