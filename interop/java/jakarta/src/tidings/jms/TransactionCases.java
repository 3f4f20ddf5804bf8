package tidings.jms;

import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Local transactions. */
public class TransactionCases extends JmsSuite {
    @Case
    public void sendsAppearOnlyOnCommit() throws Exception {
        Queue queue = newQueue();
        Topic topic = newTopic();
        MessageConsumer consumer = consumer(queue);
        MessageConsumer subscriber = consumer(topic);
        Session session = session(SESSION_TRANSACTED);
        send(session, queue, List.of("undone"));
        send(session, topic, List.of("undone"));
        session.rollback();
        send(session, queue, List.of("kept"));
        send(session, topic, List.of("kept"));
        expectNothing(consumer);
        session.commit();
        expect(consumer, "kept");
        expect(subscriber, "kept");
    }

    @Case
    public void aTransactionMayExceedThePrefetchAndBeRolledBack() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(100));
        Session session = session(options().prefetch(10), SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        assertThat(receive(consumer, 50)).isEqualTo(numbers(50));
        session.rollback();
        expect(consumer, numbers(100));
        session.commit();
        disconnect(session);
        assertThat(browse(queue)).isEmpty();
    }

    @Case
    public void creditDoesNotGrowFromOneTransactionToTheNext() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(200));
        Session session = session(options().prefetch(4), SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int round = 0; round < 10; round++) {
            receive(consumer, 10);
            session.commit();
        }
        // A client may ask for a second prefetch before the first is used up, but for no more.
        assertThat(Integer.parseInt(text(receive(consumer(queue))))).isBetween(100, 108);
    }

    @Case
    public void takingAndSendingAreOneStep() throws Exception {
        Queue orders = newQueue();
        Queue receipts = newQueue();
        send(orders, "order");
        try (Connection connection = connect()) {
            Session session = connection.createSession(SESSION_TRANSACTED);
            receive(session.createConsumer(orders));
            send(session, receipts, List.of("abandoned"));
        }
        Session session = session(SESSION_TRANSACTED);
        assertThat(deliveryCount(receive(session.createConsumer(orders)))).isEqualTo(2);
        send(session, receipts, List.of("receipt"));
        session.commit();
        disconnect(session);
        expect(consumer(receipts), "receipt");
        assertThat(browse(orders)).isEmpty();
    }

    @Case
    public void aConsumerMayCloseBeforeItsTransactionEnds() throws Exception {
        Queue queue = newQueue();
        send(queue, "a", "b");
        Session session = session(SESSION_TRANSACTED);
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            receive(consumer);
        }
        session.rollback();
        try (MessageConsumer consumer = session.createConsumer(queue)) {
            assertThat(text(receive(consumer))).isEqualTo("a");
        }
        session.commit();
        expect(consumer(queue), "b");
    }

    @Case
    public void rollbacksAreCountedAndEndInADeadLetter() throws Exception {
        Queue queue = newQueue();
        Message poison = send(queue, "poison");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int delivery = 1; delivery <= 7; delivery++) {
            assertThat(deliveryCount(receive(consumer))).isEqualTo(delivery);
            session.rollback();
        }
        expect(deadLettersOf(poison), "poison");
        send(queue, "next");
        expect(consumer, "next");
    }

    @Case
    public void theCountCarriesOverToTheNextConsumer() throws Exception {
        Queue queue = newQueue();
        send(queue, "difficult");
        try (Session session = session(SESSION_TRANSACTED)) {
            MessageConsumer consumer = session.createConsumer(queue);
            for (int delivery = 1; delivery <= 3; delivery++) {
                receive(consumer);
                session.rollback();
            }
        }
        assertThat(deliveryCount(receive(consumer(queue)))).isEqualTo(4);
    }
}
