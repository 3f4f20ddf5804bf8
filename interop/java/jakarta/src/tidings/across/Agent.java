package tidings.across;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import tidings.runner.Suite;

/**
 * One JMS client's side of the tests across protocols. It reports what it sends and receives in lines of a key, a tab
 * and a value, which the Go test compares. The STOMP side is python/across_agent.py.
 */
public final class Agent {
    private static final List<String> PROTOCOLS = List.of("openwire", "amqp", "stomp");
    private static final int SHARE = 10;
    private static final long HOUR = 3_600_000;
    private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

    private final String protocol;
    private final Connection connection;
    private final Session session;
    private final MessageProducer producer;

    private Agent(String protocol, ConnectionFactory factory) throws JMSException {
        this.protocol = protocol;
        connection = factory.createConnection();
        connection.start();
        session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
        producer = session.createProducer(null);
    }

    /** Takes the OpenWire and the AMQP address, and answers requests until it is killed. */
    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        ActiveMQConnectionFactory activeMq = new ActiveMQConnectionFactory("tcp://" + arguments[0]);
        activeMq.setTrustAllPackages(true);
        List<Agent> agents = List.of(
                new Agent("openwire", activeMq), new Agent("amqp", new JmsConnectionFactory("amqp://" + arguments[1])));
        for (Agent agent : agents) {
            agent.answerRequests();
            for (String other : PROTOCOLS) {
                agent.sendSamples(other);
            }
        }
        for (Agent agent : agents) {
            for (String other : PROTOCOLS) {
                agent.receiveSamples(other);
                agent.ask(other);
            }
            agent.takeShare();
        }
        report("done", "");
        Thread.currentThread().join();
    }

    private static void report(String key, String value) {
        OUT.println(key + "\t" + value);
    }

    private static Message receive(MessageConsumer consumer) throws JMSException {
        return Objects.requireNonNull(consumer.receive(Suite.PATIENCE), "no message came");
    }

    private void sendSamples(String to) throws JMSException, IOException {
        Queue queue = session.createQueue("samples." + protocol + "." + to);
        for (String kind : Samples.KINDS) {
            Message message = Samples.create(session, kind);
            producer.send(queue, message, DeliveryMode.PERSISTENT, 7, HOUR);
            report(String.join(" ", "sent", protocol, to, kind), Samples.describe(message));
        }
    }

    private void receiveSamples(String from) throws JMSException, IOException {
        MessageConsumer consumer = session.createConsumer(session.createQueue("samples." + from + "." + protocol));
        for (int i = 0; i < Samples.KINDS.size(); i++) {
            Message message = receive(consumer);
            report(String.join(" ", "received", from, protocol, message.getJMSType()), Samples.describe(message));
        }
    }

    private void answerRequests() throws JMSException {
        Session server = connection.createSession(Session.AUTO_ACKNOWLEDGE);
        server.createConsumer(server.createQueue("requests." + protocol)).setMessageListener(request -> {
            try (MessageProducer replies = server.createProducer(request.getJMSReplyTo())) {
                Message reply = server.createTextMessage(protocol + " answers " + ((TextMessage) request).getText());
                reply.setJMSCorrelationID(request.getJMSMessageID());
                replies.send(reply);
            } catch (JMSException e) {
                throw new JMSRuntimeException("cannot reply", null, e);
            }
        });
    }

    private void ask(String whom) throws JMSException {
        Message request = session.createTextMessage(protocol);
        request.setJMSReplyTo(session.createTemporaryQueue());
        producer.send(session.createQueue("requests." + whom), request);
        TextMessage reply = (TextMessage) receive(session.createConsumer(request.getJMSReplyTo()));
        boolean correlated = request.getJMSMessageID().equals(reply.getJMSCorrelationID());
        report("reply " + protocol + " " + whom, reply.getText() + ", correlated " + correlated);
    }

    private void takeShare() throws JMSException {
        List<String> taken = new ArrayList<>();
        try (MessageConsumer consumer = protocol.equals("amqp")
                ? session.createSharedDurableConsumer(session.createTopic("jobs"), "workers")
                : session.createConsumer(session.createQueue("Subscription.workers"))) {
            while (taken.size() < SHARE) {
                taken.add(((TextMessage) receive(consumer)).getText());
            }
        }
        report("share " + protocol, String.join(" ", taken));
    }
}
