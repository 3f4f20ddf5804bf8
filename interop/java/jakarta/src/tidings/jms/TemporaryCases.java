package tidings.jms;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Temporary destinations. */
public class TemporaryCases extends JmsSuite {
    /** Passes a destination to another connection, as the reply address of a request. */
    private Destination handOver(Session owner, Destination temporary, MessageConsumer requests, Queue to)
            throws JMSException {
        Message request = owner.createMessage();
        request.setJMSReplyTo(temporary);
        owner.createProducer(to).send(request);
        return receive(requests).getJMSReplyTo();
    }

    @Case
    public void aReplyAddressWorksAtOnce() throws Exception {
        Queue service = newQueue();
        MessageConsumer requests = session().createConsumer(service);
        Session client = session(AUTO_ACKNOWLEDGE);
        for (int round = 0; round < 20; round++) {
            Destination temporary = round % 2 == 0 ? client.createTemporaryQueue() : client.createTemporaryTopic();
            MessageConsumer replies = client.createConsumer(temporary);
            send(handOver(client, temporary, requests, service), "reply");
            assertThat(text(receive(replies))).isEqualTo("reply");
        }
    }

    @Case
    public void aLaterConnectionMaySendButNotConsume() throws Exception {
        Session owner = session(AUTO_ACKNOWLEDGE);
        TemporaryQueue temporary = owner.createTemporaryQueue();
        Queue service = newQueue();
        Destination replyTo = handOver(owner, temporary, session().createConsumer(service), service);
        assertThatThrownBy(() -> session().createConsumer(replyTo)).isInstanceOf(JMSException.class);
        send(replyTo, "reply");
        expect(owner.createConsumer(temporary), "reply");
    }

    @Case
    public void aDeletedQueueRefusesSends() throws Exception {
        TemporaryQueue temporary = session(AUTO_ACKNOWLEDGE).createTemporaryQueue();
        temporary.delete();
        assertThatThrownBy(() -> send(temporary, "late")).isInstanceOf(InvalidDestinationException.class);
    }

    @Case
    public void aQueueEndsWithItsConnection() throws Exception {
        Connection connection = connect();
        TemporaryQueue temporary = connection.createSession().createTemporaryQueue();
        connection.close();
        assertThatThrownBy(() -> send(temporary, "late")).isInstanceOf(InvalidDestinationException.class);
    }
}
