package tidings.qpid;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import tidings.runner.Case;
import tidings.runner.Proxy;
import tidings.support.JmsSuite;

/** Each refusal reaches the application as the exception that JMS has for it, and costs it nothing else. */
public class ErrorCases extends JmsSuite {
    private static final String USERS = """
            users:
              shop:
                password-hash: '$2b$10$sM/C/4gaPt2WRK2dJW5qv.2MihftcI2eMnU2bytIYz4dABuphjYeu'
                send: ["shop.>"]
                consume: ["shop.>"]
                create: ["shop.>"]
            """;

    @Case
    public void credentialsAndPermissionsAreChecked() throws Exception {
        broker.dedicate(USERS);
        for (String user : new String[] {"shop", "nobody", null}) {
            assertThatThrownBy(() -> factory(options()).createConnection(user, "wrong").start())
                    .isInstanceOf(JMSSecurityException.class);
        }
        Connection connection = closing(factory(options()).createConnection("shop", "open-sesame"));
        connection.start();
        Session session = connection.createSession();
        Queue forbidden = session.createQueue("payroll");
        assertThatThrownBy(() -> session.createProducer(forbidden)).isInstanceOf(JMSSecurityException.class);
        assertThatThrownBy(() -> session.createConsumer(forbidden)).isInstanceOf(JMSSecurityException.class);
        assertThatThrownBy(() -> session.createProducer(null).send(forbidden, session.createMessage()))
                .isInstanceOf(JMSSecurityException.class);
        Queue own = session.createQueue("shop.orders");
        send(session, own, List.of("allowed"));
        expect(session.createConsumer(own), "allowed");
    }

    @Case
    public void aFullQueueRefusesASendAndSpoilsATransaction() throws Exception {
        broker.dedicate("queues: {small: {max-messages: 1}}");
        Queue small = queue("small");
        Queue other = newQueue();
        send(small, "fits");
        assertThatThrownBy(() -> send(small, "too many"))
                .isInstanceOf(ResourceAllocationException.class).hasMessageContaining("small");
        Session session = session(SESSION_TRANSACTED);
        send(session, other, List.of("undone"));
        send(session, small, List.of("too many"));
        assertThatThrownBy(session::commit).isInstanceOf(TransactionRolledBackException.class);
        send(session, other, List.of("next"));
        session.commit();
        expect(consumer(other), "next");
    }

    @Case
    public void aMessageOverTheLimitIsRefusedAlone() throws Exception {
        broker.dedicate("limits: {message-size: 2MiB}");
        Queue queue = newQueue();
        MessageProducer producer = session().createProducer(queue);
        assertThatThrownBy(() -> producer.send(session().createTextMessage("x".repeat(3_000_000))))
                .isInstanceOf(JMSException.class).hasMessageContaining("limits.message-size");
        producer.send(session().createTextMessage("small"));
        expect(consumer(queue), "small");
    }

    @Case
    public void aDeletedTemporaryQueueIsAnInvalidDestination() throws Exception {
        TemporaryQueue replies = session().createTemporaryQueue();
        send(replies, "unread");
        Queue replyTo;
        Queue requests = newQueue();
        send(requests, "request", message -> message.setJMSReplyTo(replies));
        try (MessageConsumer server = consumer(requests)) {
            replyTo = (Queue) receive(server).getJMSReplyTo();
        }
        Session session = session(AUTO_ACKNOWLEDGE);
        MessageProducer early = session.createProducer(replyTo);
        replies.delete();
        assertThatThrownBy(() -> early.send(session.createMessage())).isInstanceOf(InvalidDestinationException.class);
        assertThatThrownBy(() -> session.createProducer(replyTo)).isInstanceOf(InvalidDestinationException.class);
    }

    @Case
    public void aSelectorThatTheClientLetsThroughIsCheckedByTheBroker() throws Exception {
        Session session = session(options().with("jms.validateSelector=false"), AUTO_ACKNOWLEDGE);
        assertThatThrownBy(() -> session.createConsumer(newQueue(), "a = = 1")).hasMessageContaining("selector");
    }

    @Case
    public void aClientIdPassesToAReconnectButNotToASecondClient() throws Exception {
        Queue queue = newQueue();
        String idle = unique("idle");
        MessageConsumer bystander = session(options().clientId(idle), AUTO_ACKNOWLEDGE).createConsumer(newQueue());
        Proxy proxy = proxy();
        MessageConsumer consumer = session(options().via(proxy.address()).failover().clientId(unique("client")),
                AUTO_ACKNOWLEDGE).createConsumer(queue);
        proxy.strand();
        send(queue, "after");
        expect(consumer, "after");
        // The idle client has sent nothing but heart-beats for as long as the stranded socket was silent.
        assertThatThrownBy(() -> connect(options().clientId(idle))).isInstanceOf(InvalidClientIDException.class);
        expectNothing(bystander);
    }

    @Case
    public void aClientWithoutAnIdEvictsItsStaleSocketAtOnce() throws Exception {
        Queue queue = newQueue();
        Proxy proxy = proxy();
        MessageConsumer consumer = session(options().via(proxy.address()).failover(), AUTO_ACKNOWLEDGE)
                .createConsumer(queue);
        for (String event : numbers(20)) {
            proxy.strand();
            send(queue, event);
            // An acknowledgement that was lost with the socket may bring an earlier event again.
            await("event " + event + " comes", () -> text(receive(consumer)).equals(event));
        }
    }
}
