package tidings.activemq;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.SessionId;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Refusals reach the application as the right exception, and cost it nothing else. */
public class RefusalCases extends JmsSuite {
    private static final String HASH_OF_OPEN_SESAME = "$2b$10$sM/C/4gaPt2WRK2dJW5qv.2MihftcI2eMnU2bytIYz4dABuphjYeu";

    @Case
    public void aWrongPasswordIsASecurityExceptionEvenOverFailover() throws Exception {
        broker.dedicate("users: {shop: {password-hash: '" + HASH_OF_OPEN_SESAME + "'}}");
        ConnectionFactory factory = factory(options().failover());
        assertThatThrownBy(() -> closing(factory.createConnection("shop", "guess")).start())
                .isInstanceOf(JMSSecurityException.class);
        closing(factory.createConnection("shop", "open-sesame")).start();
        assertThat(broker.log()).doesNotContain("open-sesame", "guess");
    }

    @Case
    public void anOversizeMessageIsRefusedAndNotResentForEver() throws Exception {
        broker.dedicate("limits: {message-size: 64KiB}");
        Queue queue = newQueue();
        Session session = session(options().failover(), AUTO_ACKNOWLEDGE);
        for (int size : List.of(65 << 10, 4 << 20)) {
            assertThatThrownBy(() -> send(session, queue, List.of("x".repeat(size)))).isInstanceOf(JMSException.class);
        }
        String largest = "x".repeat(63 << 10);
        send(session, queue, List.of(largest));
        expect(consumer(queue), largest);
    }

    @Case
    public void aFullQueueRefusesASendAndDoomsATransaction() throws Exception {
        broker.dedicate("queues: {small: {max-messages: 1}}");
        Queue small = queue("small");
        Queue roomy = queue("roomy");
        send(small, "fits");
        assertThatThrownBy(() -> send(small, "too many"))
                .isInstanceOf(ResourceAllocationException.class).hasMessageContaining("small");
        Session session = session(SESSION_TRANSACTED);
        send(session, roomy, List.of("undone"));
        send(session, small, List.of("too many"));
        assertThatThrownBy(session::commit).isInstanceOf(JMSException.class).hasMessageContaining("small");
        send(session, roomy, List.of("kept"));
        session.commit();
        expect(consumer(roomy), "kept");
        expect(consumer(small), "fits");
    }

    @Case
    public void theBrokerItselfRefusesSendsToADeletedTemporary() throws Exception {
        TemporaryQueue temporary = session().createTemporaryQueue();
        temporary.delete();
        Connection unaware = connect(options().with("jms.watchTopicAdvisories=false"));
        Session session = unaware.createSession();
        MessageProducer producer = session.createProducer(null);
        assertThatThrownBy(() -> producer.send(temporary, session.createMessage()))
                .isInstanceOf(InvalidDestinationException.class);
        CompletableFuture<JMSException> reported = new CompletableFuture<>();
        ((ActiveMQConnection) unaware).setExceptionListener(reported::complete);
        producer.send(temporary, session.createMessage(), DeliveryMode.NON_PERSISTENT, 4, 0);
        assertThat((Throwable) reported.get(PATIENCE, MILLISECONDS)).hasMessageContaining(temporary.getQueueName());
    }

    @Case
    public void aBrokenSelectorThatEscapesTheClientsCheckIsAnInvalidSelector() throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) connect();
        ConsumerInfo request = new ConsumerInfo(
                new ConsumerId(new SessionId(connection.getConnectionInfo().getConnectionId(), -1), 99));
        request.setDestination(new ActiveMQQueue(unique("queue")));
        request.setSelector("region = ");
        assertThatThrownBy(() -> connection.syncSendPacket(request)).isInstanceOf(InvalidSelectorException.class);
    }
}
