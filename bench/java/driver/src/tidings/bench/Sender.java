package tidings.bench;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import javax.transaction.xa.XAException;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ScheduledMessage;

/** One producer's session. It belongs to one thread. */
final class Sender {
    private static final int PRIORITIES = 10;

    private final Job job;
    private final Session session;
    private final ByteBuffer body;
    private final List<String> propertyNames;
    private final List<MessageProducer> producers = new ArrayList<>();
    /** The ActiveMQ client has no delivery delay, but a property that its brokers obey. */
    private final boolean delaysByProperty;
    private Destination replyTo;
    private MessageConsumer replies;

    Sender(Job job, Connection connection) throws JMSException {
        this.job = job;
        body = job.newBody();
        delaysByProperty = job.delayMilliseconds() > 0 && connection instanceof ActiveMQConnection;
        propertyNames = IntStream.range(0, job.properties()).mapToObj(i -> "property" + i).toList();
        boolean transacted = !job.nonPersistent() && List.of("pipelined", "transacted").contains(job.sending());
        session = job.twoPhase() ? ((XAConnection) connection).createXASession() : connection.createSession(
                transacted, transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
        for (Job.Place target : job.targets()) {
            MessageProducer producer = session.createProducer(target.in(session));
            if (job.delayMilliseconds() > 0 && !delaysByProperty) {
                producer.setDeliveryDelay(job.delayMilliseconds());
            }
            producers.add(producer);
        }
        if (job.sending().equals("request")) {
            replyTo = session.createTemporaryQueue();
            replies = session.createConsumer(replyTo);
            connection.start();
        }
    }

    /** Sends the messages numbered from first to before end, and waits for whatever the job waits for. */
    void send(long first, long end, long sent) throws JMSException, XAException {
        Branch branch = job.twoPhase() ? Branch.start(((XASession) session).getXAResource(), first, sent) : null;
        int mode = job.nonPersistent() ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT;
        for (long number = first; number < end; number++) {
            int priority = job.priorities() ? (int) (number % PRIORITIES) : Message.DEFAULT_PRIORITY;
            producers.get((int) (number % producers.size())).send(compose(number, sent), mode, priority, 0);
        }
        if (branch != null) {
            branch.commitInTwoPhases();
        } else if (session.getTransacted()) {
            session.commit();
        }
        if (replies != null) {
            Message reply = replies.receive();
            if (reply == null || reply.getLongProperty("request") != first) {
                throw new JMSException("request " + first + " was answered with " + reply);
            }
        }
    }

    private Message compose(long number, long sent) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body.putLong(0, number).putLong(Long.BYTES, sent).array());
        message.setJMSReplyTo(replyTo);
        if (!job.selector().isEmpty()) {
            int index = (int) (number % job.width());
            message.setIntProperty("GROUPID", index);
            message.setStringProperty("REGION", "r" + index + ".north");
        }
        if (job.messageGroups() > 0) {
            message.setStringProperty("JMSXGroupID", Long.toString(number % job.messageGroups()));
        }
        if (delaysByProperty) {
            message.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_DELAY, job.delayMilliseconds());
        }
        for (String name : propertyNames) {
            message.setStringProperty(name, name);
        }
        return message;
    }
}
