package tidings.activemq;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import java.util.List;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.TransactionContext;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.transaction.Synchronization;
import tidings.runner.Case;
import tidings.runner.Proxy;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** What the failover transport replays after a reconnect. */
public class ReplayCases extends JmsSuite {
    @Case
    public void anOpenTransactionsSendsAreReplayedOnce() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        Session session = session(options().failover(), SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        producer.send(session.createTextMessage("before"));
        crashAndRestart();
        producer.send(session.createTextMessage("after"));
        session.commit();
        expect(consumer(queue), "before", "after");
    }

    @Case
    public void aTemporaryQueueIsRestored() throws Exception {
        broker.dedicate();
        Session session = session(options().failover(), AUTO_ACKNOWLEDGE);
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(temporary);
        crashAndRestart();
        ActiveMQConnection other = (ActiveMQConnection) connect();
        await("the queue is back", () -> !other.isDeleted((ActiveMQDestination) temporary));
        send(other.createSession(), temporary, List.of("reply"));
        expect(consumer, "reply");
    }

    @Case
    public void aCommitInDoubtTakesItsMessageOnce() throws Exception {
        Queue orders = newQueue();
        Queue receipts = newQueue();
        send(orders, "first");
        Proxy proxy = proxy();
        Session session = session(options().via(proxy.address()).failover(), SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(orders);
        MessageProducer producer = session.createProducer(receipts);
        producer.send(session.createTextMessage(text(receive(consumer))));
        proxy.stall();
        Future<Boolean> inDoubt = background(() -> commits(session));
        await("the commit is stored", () -> !browse(receipts).isEmpty());
        proxy.cut();
        assertThat(inDoubt.get(PATIENCE, MILLISECONDS)).as("what the client believes").isFalse();
        send(orders, "second");
        await("the next order is committed", () -> {
            String order = text(receive(consumer));
            producer.send(session.createTextMessage(order));
            return commits(session) && order.equals("second");
        });
        expect(consumer(receipts), "first", "second");
    }

    /**
     * The client replays a transaction's sends but not its acknowledgements, and guards against that with a flag.
     * A connection that breaks just after the flag is checked gets past the guard.
     */
    @Case
    public void aCommitThatLostItsAcknowledgementsInAReconnectIsRolledBack() throws Exception {
        Queue orders = newQueue();
        Queue receipts = newQueue();
        send(orders, "order");
        Proxy proxy = proxy();
        Connection connection = connect(options().via(proxy.address()).failover());
        Session session = connection.createSession(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(orders);
        MessageProducer producer = session.createProducer(receipts);
        producer.send(session.createTextMessage(text(receive(consumer))));
        TransactionContext transaction = ((ActiveMQSession) session).getTransactionContext();
        transaction.addSynchronization(new Synchronization() {
            @Override
            public void beforeEnd() throws Exception {
                proxy.cut();
                await("the client notices", transaction::isRollbackOnly);
                transaction.setRollbackOnly(false);
            }
        });
        assertThat(commits(session)).as("whether the commit succeeds").isFalse();
        await("the order is committed", () -> {
            producer.send(session.createTextMessage(text(receive(consumer))));
            return commits(session);
        });
        connection.close();
        expect(consumer(receipts), "order");
        assertThat(browse(orders)).isEmpty();
    }

    private static boolean commits(Session session) throws JMSException {
        try {
            session.commit();
            return true;
        } catch (TransactionRolledBackException e) {
            return false;
        }
    }

    @Case
    public void anAcknowledgementLostInAReconnectMakesNoDeadLetter() throws Exception {
        Queue queue = newQueue();
        Proxy proxy = proxy();
        Session session = session(options().via(proxy.address()).failover(), AUTO_ACKNOWLEDGE);
        Inbox inbox = new Inbox();
        session.createConsumer(queue).setMessageListener(message -> {
            if (inbox.size() == 0) {
                proxy.cut();
            }
            inbox.onMessage(message);
        });
        Message first = send(queue, "first");
        await("the first message is handled", () -> inbox.size() > 0);
        send(queue, "second");
        await("the second message is handled", () -> inbox.size() > 1);
        disconnect(session);
        assertThat(inbox.take(2)).containsExactly("first", "second");
        assertThat(browse(queue)).isEmpty();
        expectNothing(deadLettersOf(first));
    }
}
