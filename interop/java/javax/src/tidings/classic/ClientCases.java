package tidings.classic;

import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import javax.jms.Connection;
import javax.jms.Destination;
import javax.jms.InvalidClientIDException;
import javax.jms.InvalidDestinationException;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.TextMessage;
import javax.jms.Topic;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.XATransactionId;
import tidings.runner.Case;
import tidings.runner.Suite;

/** A tour with a 5.x client, which differs in its handshake and the names of its exceptions. */
public class ClientCases extends Suite {
    private static final Map<String, String> WIRE_FORMATS = Map.of(
            "tight", "",
            "loose", "?wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false");

    private final Queue queue = new ActiveMQQueue(unique("queue"));

    private String uri() {
        return "failover:(tcp://" + broker.address("openwire") + WIRE_FORMATS.get(flavour) + ")?maxReconnectDelay=100";
    }

    private Connection connect(String clientId) throws JMSException {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(uri());
        factory.setClientID(clientId);
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        factory.getRedeliveryPolicy().setRedeliveryDelay(0);
        Connection connection = factory.createConnection();
        closing(connection::close);
        connection.start();
        return connection;
    }

    private Session session(int mode) throws JMSException {
        return connect(null).createSession(mode == SESSION_TRANSACTED, mode);
    }

    private static void send(Session session, Destination to, String text) throws JMSException {
        session.createProducer(to).send(session.createTextMessage(text));
    }

    private static String next(MessageConsumer consumer) throws JMSException {
        TextMessage message = (TextMessage) consumer.receive(PATIENCE);
        assertThat(message).as("the next message").isNotNull();
        return message.getText();
    }

    @Case
    public void aSelectedRequestGetsItsReply() throws Exception {
        Session client = session(AUTO_ACKNOWLEDGE);
        Session service = session(AUTO_ACKNOWLEDGE);
        send(client, queue, "unselected");
        Message request = client.createTextMessage("é😀");
        request.setIntProperty("amount", 15);
        request.setJMSReplyTo(client.createTemporaryQueue());
        client.createProducer(queue).send(request);
        TextMessage received = (TextMessage) service.createConsumer(queue, "amount > 10").receive(PATIENCE);
        assertThat(received.getJMSMessageID()).isEqualTo(request.getJMSMessageID());
        send(service, received.getJMSReplyTo(), "re: " + received.getText());
        assertThat(next(client.createConsumer(request.getJMSReplyTo()))).isEqualTo("re: é😀");
    }

    @Case
    public void browsingTakesNothingAndPullingTakesOne() throws Exception {
        Session session = session(AUTO_ACKNOWLEDGE);
        send(session, queue, "a");
        send(session, queue, "b");
        Enumeration<?> browsed = session.createBrowser(queue).getEnumeration();
        assertThat(Collections.list(browsed)).hasSize(2);
        Queue pulled = session.createQueue(queue.getQueueName() + "?consumer.prefetchSize=0");
        assertThat(next(session.createConsumer(pulled))).isEqualTo("a");
        assertThat(next(session.createConsumer(pulled))).isEqualTo("b");
        assertThat(session.createConsumer(pulled).receiveNoWait()).isNull();
    }

    @Case
    public void rollbacksEndInADeadLetter() throws Exception {
        Session session = session(SESSION_TRANSACTED);
        send(session, queue, "poison");
        session.commit();
        MessageConsumer consumer = session.createConsumer(queue);
        String id = null;
        for (int delivery = 1; delivery <= 7; delivery++) {
            Message message = consumer.receive(PATIENCE);
            assertThat(message.getIntProperty("JMSXDeliveryCount")).isEqualTo(delivery);
            id = message.getJMSMessageID();
            session.rollback();
        }
        assertThat(next(session.createConsumer(session.createQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + id + "'")))
                .isEqualTo("poison");
    }

    @Case
    public void subscribersFailOverAcrossACrash() throws Exception {
        broker.dedicate();
        Session session = connect("shop").createSession(false, AUTO_ACKNOWLEDGE);
        Topic topic = session.createTopic("VirtualTopic.orders");
        List<MessageConsumer> consumers = List.of(session.createDurableSubscriber(topic, "name"),
                session.createConsumer(session.createQueue("Consumer.A.VirtualTopic.orders")));
        Session publisher = session(AUTO_ACKNOWLEDGE);
        send(publisher, topic, "before");
        broker.crashAndRestart();
        send(publisher, topic, "after");
        for (MessageConsumer consumer : consumers) {
            assertThat(List.of(next(consumer), next(consumer))).containsExactly("before", "after");
        }
    }

    @Case
    public void refusalsAreJavaxExceptions() throws Exception {
        String clientId = unique("client");
        Session session = connect(clientId).createSession(false, AUTO_ACKNOWLEDGE);
        assertThatThrownBy(() -> connect(clientId)).isInstanceOf(InvalidClientIDException.class);
        assertThatThrownBy(() -> session.unsubscribe("unknown")).isInstanceOf(InvalidDestinationException.class);
    }

    @Case
    public void xaBranchesAreRecoveredAndErrorsKeepTheirCodes() throws Exception {
        XAConnection connection = new ActiveMQXAConnectionFactory(uri()).createXAConnection();
        closing(connection::close);
        XASession session = connection.createXASession();
        XATransactionId xid = new XATransactionId();
        xid.setGlobalTransactionId(unique("global").getBytes());
        xid.setBranchQualifier(new byte[] {1});
        XAResource resource = session.getXAResource();
        resource.start(xid, XAResource.TMNOFLAGS);
        send(session, queue, "prepared");
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);
        assertThat(resource.recover(XAResource.TMSTARTRSCAN)).contains(xid);
        resource.commit(xid, false);
        assertThat(next(session(AUTO_ACKNOWLEDGE).createConsumer(queue))).isEqualTo("prepared");
        XATransactionId unknown = new XATransactionId(xid);
        unknown.setBranchQualifier(new byte[] {2});
        assertThatThrownBy(() -> resource.commit(unknown, false)).isInstanceOfSatisfying(XAException.class,
                e -> assertThat(e.errorCode).isEqualTo(XAException.XAER_NOTA));
    }
}
