package tidings.engines;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import tidings.runner.Case;
import tidings.support.JmsSuite;
import tidings.support.Options;

/** Connections to different engines. The Go test configures the bus, where a user's name picks its factory. */
public class EngineCases extends JmsSuite {
    private Session sessionOf(String user, Options options) throws JMSException {
        Connection connection = closing(factory(options).createConnection(user, "unchecked"));
        connection.start();
        return connection.createSession(AUTO_ACKNOWLEDGE);
    }

    private Session sessionOf(String user) throws JMSException {
        return sessionOf(user, options());
    }

    @Case
    public void aQueueIsConsumedAtItsHomeAndSentToFromAnywhere() throws Exception {
        Queue orders = queue(unique("east.orders"));
        Session west = sessionOf("west");
        assertThatThrownBy(() -> west.createConsumer(orders))
                .isInstanceOf(JMSException.class)
                .hasMessageContainingAll(
                        orders.getQueueName(), "engine east", "engine west", "factories.west.target.engine");
        send(west, orders, numbers(20));
        expect(sessionOf("east").createConsumer(orders), numbers(20));
    }

    @Case
    public void aDurableSubscriptionIsRefusedAwayFromItsHome() throws Exception {
        Topic topic = newTopic();
        Session astray = sessionOf("astray", options().clientId(unique("app")));
        assertThatThrownBy(() -> astray.createDurableSubscriber(topic, "s"))
                .isInstanceOf(JMSException.class)
                .hasMessageContainingAll(topic.getTopicName(), "engine east", "engine west", "factories.astray.target");
    }

    @Case(except = "tight")
    public void aSharedSubscriptionIsRefusedAwayFromItsHomeAndSharedThere() throws Exception {
        Topic topic = newTopic();
        String name = unique("shared");
        Session astray = sessionOf("astray");
        assertThatThrownBy(() -> astray.createSharedConsumer(topic, name))
                .isInstanceOf(JMSException.class)
                .hasMessageContainingAll(topic.getTopicName(), "engine east", "engine west", "factories.astray.target");
        MessageConsumer atHome = sessionOf("east").createSharedConsumer(topic, name);
        send(astray, topic, numbers(20));
        expect(atHome, numbers(20));
    }

    @Case
    public void aReplyAddressWorksAtOnceOnAnotherEngine() throws Exception {
        Queue service = queue(unique("west.service"));
        Session client = sessionOf("east");
        Session server = sessionOf("west");
        MessageConsumer requests = server.createConsumer(service);
        for (int round = 0; round < 10; round++) {
            Destination temporary = round % 2 == 0 ? client.createTemporaryQueue() : client.createTemporaryTopic();
            MessageConsumer replies = client.createConsumer(temporary);
            Message request = client.createMessage();
            request.setJMSReplyTo(temporary);
            client.createProducer(service).send(request);
            server.createProducer(receive(requests).getJMSReplyTo()).send(server.createTextMessage("reply"));
            assertThat(text(receive(replies))).isEqualTo("reply");
        }
    }

    @Case
    public void aClientIdIsTakenOnEveryEngine() throws Exception {
        String id = unique("app");
        sessionOf("east", options().clientId(id));
        assertThatThrownBy(() -> sessionOf("west", options().clientId(id)))
                .isInstanceOf(InvalidClientIDException.class)
                .hasMessageContaining("on the engine east");
    }
}
