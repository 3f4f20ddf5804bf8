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
import jakarta.jms.Topic;
import org.apache.activemq.ScheduledMessage;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** The AMQ_SCHEDULED_* properties. */
public class ScheduleCases extends JmsSuite {
    private static Filler delay(long milliseconds) {
        return message -> message.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_DELAY, milliseconds);
    }

    @Case
    public void aDelayedMessageIsNeverEarlyAndHoldsUpNothing() throws Exception {
        Queue queue = newQueue();
        send(queue, "tomorrow", delay(86_400_000));
        send(queue, "now");
        MessageConsumer consumer = consumer(queue);
        expect(consumer, "now");
        long due = System.currentTimeMillis() + 500;
        send(queue, "soon", property(ScheduledMessage.AMQ_SCHEDULED_DELAY, "500"));
        assertThat(text(receive(consumer))).isEqualTo("soon");
        assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(due);
    }

    @Case
    public void repeatsPassTheClientsAuditForDuplicates() throws Exception {
        Topic topic = newTopic();
        MessageConsumer subscriber = session(options().failover(), AUTO_ACKNOWLEDGE).createConsumer(topic);
        send(topic, "tick", message -> {
            message.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_PERIOD, 50);
            message.setIntProperty(ScheduledMessage.AMQ_SCHEDULED_REPEAT, 3);
        });
        expect(subscriber, "tick", "tick", "tick", "tick");
    }

    @Case
    public void aRolledBackScheduleNeverFires() throws Exception {
        Queue queue = newQueue();
        Session session = session(SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        Message undone = session.createTextMessage("undone");
        delay(10).fill(undone);
        producer.send(undone);
        session.rollback();
        Message kept = session.createTextMessage("kept");
        delay(100).fill(kept);
        producer.send(kept);
        session.commit();
        expect(consumer(queue), "kept");
    }

    @Case
    public void jobsAreBrowsedAndRemovedThroughTheManagementTopic() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        send(queue, "first", delay(86_400_000));
        send(queue, "second", delay(172_800_000));
        Queue replies = newQueue();
        MessageConsumer jobs = consumer(replies);
        Filler browse = message -> message.setJMSReplyTo(replies);

        manage(ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE, browse);
        Message first = receive(jobs);
        assertThat(text(first)).isEqualTo("first");
        expect(jobs, "second");

        String id = first.getStringProperty(ScheduledMessage.AMQ_SCHEDULED_ID);
        manage(ScheduledMessage.AMQ_SCHEDULER_ACTION_REMOVE, property(ScheduledMessage.AMQ_SCHEDULED_ID, id));
        manage(ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE, browse);
        expect(jobs, "second");

        manage(ScheduledMessage.AMQ_SCHEDULER_ACTION_REMOVEALL, message -> {});
        manage(ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE, browse);
        expectNothing(jobs);
    }

    private void manage(String action, Filler details) throws JMSException {
        send(topic(ScheduledMessage.AMQ_SCHEDULER_MANAGEMENT_DESTINATION), "", message -> {
            message.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION, action);
            details.fill(message);
        });
    }

    @Case
    public void aScheduleSurvivesACrash() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        long due = System.currentTimeMillis() + 1500;
        send(queue, "later", delay(1500));
        crashAndRestart();
        MessageConsumer consumer = consumer(queue);
        assertThat(text(receive(consumer))).isEqualTo("later");
        assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(due);
        expectNothing(consumer);
    }
}
