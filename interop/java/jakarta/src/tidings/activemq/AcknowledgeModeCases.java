package tidings.activemq;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQMessage;
import tidings.runner.Case;
import tidings.support.JmsSuite;
import tidings.support.Options;

/** The ActiveMQ client's own ways of acknowledging and redelivering. */
public class AcknowledgeModeCases extends JmsSuite {
    @Case
    public void individualAcknowledgementSettlesOneMessage() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(40));
        try (Session session = connect(options().prefetch(4))
                .createSession(false, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE)) {
            MessageConsumer consumer = session.createConsumer(queue);
            for (int number = 0; number < 40; number++) {
                Message message = receive(consumer);
                if (number % 10 != 0) {
                    message.acknowledge();
                }
            }
        }
        expect(consumer(queue), "0", "10", "20", "30");
    }

    @Case
    public void everyAcknowledgementOptionDrainsAQueue() throws Exception {
        for (String option : List.of("optimizeAcknowledge=true", "sendAcksAsync=false", "alwaysSessionAsync=false",
                "dispatchAsync=false", "messagePrioritySupported=true", "transactedIndividualAck=true",
                "nonBlockingRedelivery=true")) {
            for (int mode : List.of(AUTO_ACKNOWLEDGE, SESSION_TRANSACTED)) {
                drain(options().prefetch(10).with("jms." + option), mode, option + " in mode " + mode);
            }
        }
    }

    private void drain(Options options, int mode, String description) throws JMSException {
        Queue queue = newQueue();
        sendAll(queue, numbers(53));
        Session session = session(options, mode);
        assertThat(receive(session.createConsumer(queue), 53)).as(description).isEqualTo(numbers(53));
        if (session.getTransacted()) {
            session.commit();
        }
        disconnect(session);
        assertThat(browse(queue)).as(description).isEmpty();
    }

    @Case
    public void nonBlockingRedeliveryLetsLaterMessagesPass() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(10));
        Session session = session(options().with("jms.nonBlockingRedelivery=true"), SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        receive(consumer);
        session.rollback();
        expectInAnyOrder(consumer, numbers(10));
        session.commit();
        disconnect(session);
        assertThat(browse(queue)).isEmpty();
    }

    @Case
    public void theClientsLimitDeadLettersWithCauseAndOriginAndFreesCredit() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(10), property("origin", queue.getQueueName()));
        Session session = impatientSession();
        MessageConsumer consumer = session.createConsumer(queue);
        MessageConsumer deadLetters = deadLetters("origin = '" + queue.getQueueName() + "'");
        for (String text : numbers(10)) {
            receive(consumer);
            session.rollback();
            ActiveMQMessage dead = (ActiveMQMessage) receive(deadLetters);
            assertThat(text(dead)).isEqualTo(text);
            assertThat(dead.getOriginalDestination()).isEqualTo(queue);
            assertThat(dead.getStringProperty("dlqDeliveryFailureCause")).contains("RedeliveryPolicy");
        }
    }

    @Case
    public void retryDelaysHoldBackOnlyTheirGroupAndSurviveACrash() throws Exception {
        long[] delays = {scaled(200, 1000), scaled(400, 2000), scaled(1500, 4000)};
        broker.dedicate("queues: {work: {retry-delays: [%dms, %dms, %dms]}}"
                .formatted(delays[0], delays[1], delays[2]));
        Queue queue = queue("work");
        String id = send(queue, "difficult", group("a")).getJMSMessageID();
        Session session = impatientSession();
        MessageConsumer consumer = session.createConsumer(queue);
        long due = 0;
        for (long delay : delays) {
            assertThat(receive(consumer).getJMSMessageID()).isEqualTo(id);
            assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(due);
            due = System.currentTimeMillis() + delay;
            session.rollback();
        }
        // On the same connection, this send follows the last failure into the journal.
        MessageProducer producer = session.createProducer(queue);
        Message follower = session.createTextMessage("follower");
        group("a").fill(follower);
        producer.send(follower);
        session.commit();
        crashAndRestart();
        send(queue, "stranger", group("b"));
        expect(consumer(queue, "JMSXGroupID = 'b'"), "stranger");
        consumer = consumer(queue);
        assertThat(receive(consumer).getJMSMessageID()).isEqualTo(id);
        assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(due);
        expect(consumer, "follower");
    }

    /** Returns a session that leaves all retrying to the broker. */
    private Session impatientSession() throws JMSException {
        ActiveMQConnection connection = (ActiveMQConnection) connect(options().prefetch(2));
        connection.getRedeliveryPolicy().setMaximumRedeliveries(0);
        return connection.createSession(SESSION_TRANSACTED);
    }
}
