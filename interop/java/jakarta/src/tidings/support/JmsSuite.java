package tidings.support;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import tidings.runner.Proxy;
import tidings.runner.Suite;

/** The vocabulary of the cases, in the plain Jakarta Messaging API. */
public abstract class JmsSuite extends Suite {
    /** How long a consumer listens to show that nothing comes, in milliseconds. */
    protected static final long QUIET = 200;

    private final Map<Session, Connection> connections = new ConcurrentHashMap<>();
    private Session plain;

    /** Fills in a message before it is sent. */
    public interface Filler {
        /** Sets headers and properties. */
        void fill(Message message) throws JMSException;
    }

    protected static Options options() {
        return new Options();
    }

    protected ConnectionFactory factory(Options options) {
        Flavour client = Flavour.named(flavour);
        return client.factory(options.address != null ? options.address : broker.address(client.listener()), options);
    }

    protected Proxy proxy() {
        return broker.proxy(Flavour.named(flavour).listener());
    }

    /** Returns a started connection, which is closed when the case ends. */
    protected Connection connect(Options options) throws JMSException {
        Connection connection = closing(factory(options).createConnection());
        connection.start();
        return connection;
    }

    protected Connection connect() throws JMSException {
        return connect(options());
    }

    /** Returns a session on a new connection. */
    protected Session session(Options options, int mode) throws JMSException {
        Connection connection = connect(options);
        Session session = connection.createSession(mode);
        connections.put(session, connection);
        return session;
    }

    protected Session session(int mode) throws JMSException {
        return session(options(), mode);
    }

    /** Returns the automatically acknowledging session that the other helpers use. */
    protected Session session() throws JMSException {
        if (plain == null) {
            plain = session(Session.AUTO_ACKNOWLEDGE);
        }
        return plain;
    }

    protected static Xid newXid() {
        XATransactionId id = new XATransactionId();
        id.setFormatId(7);
        id.setGlobalTransactionId(unique("global\0").getBytes());
        id.setBranchQualifier(new byte[] {-1, 0, 1});
        return id;
    }

    /** Returns an XA session on a new connection. Only the ActiveMQ client has them. */
    protected XASession xaSession(Options options) throws JMSException {
        String uri = ((ActiveMQConnectionFactory) factory(options)).getBrokerURL();
        XAConnection connection = closing(new ActiveMQXAConnectionFactory(uri).createXAConnection());
        connection.start();
        return connection.createXASession();
    }

    protected Connection connectionOf(Session session) {
        return connections.get(session);
    }

    /** Closes a session's connection. Unlike closing the session, this waits for the broker in every client. */
    protected void disconnect(Session session) throws JMSException {
        connections.get(session).close();
    }

    /** Kills and starts the broker. Of the open sessions, only {@link #session()} is replaced. */
    protected void crashAndRestart() {
        broker.crashAndRestart();
        plain = null;
    }

    protected Queue queue(String name) throws JMSException {
        return session().createQueue(name);
    }

    protected Queue newQueue() throws JMSException {
        return queue(unique("queue"));
    }

    protected Topic topic(String name) throws JMSException {
        return session().createTopic(name);
    }

    protected Topic newTopic() throws JMSException {
        return topic(unique("topic"));
    }

    /** Returns an automatically acknowledging consumer on a new connection. */
    protected MessageConsumer consumer(Destination from, String selector) throws JMSException {
        return session(Session.AUTO_ACKNOWLEDGE).createConsumer(from, selector);
    }

    protected MessageConsumer consumer(Destination from) throws JMSException {
        return consumer(from, null);
    }

    /** Makes sure that a queue exists, as a virtual topic's consumer queue must before it collects. */
    protected Queue existingQueue(String name) throws JMSException {
        Queue queue = queue(name);
        session().createConsumer(queue).close();
        return queue;
    }

    /** Returns a consumer of the dead letters that match a selector. */
    protected MessageConsumer deadLetters(String selector) throws JMSException {
        return consumer(queue("ActiveMQ.DLQ"), selector);
    }

    /** Returns a consumer of a sent message's dead letters. */
    protected MessageConsumer deadLettersOf(Message sent) throws JMSException {
        return deadLetters("JMSMessageID = '" + sent.getJMSMessageID() + "'");
    }

    /** Puts a message in a group. */
    protected static Filler group(String id) {
        return message -> message.setStringProperty("JMSXGroupID", id);
    }

    /** Gives a message a string property. */
    protected static Filler property(String name, String value) {
        return message -> message.setStringProperty(name, value);
    }

    /** Sends one persistent text message. */
    protected Message send(Destination to, String text, Filler filler) throws JMSException {
        Message message = session().createTextMessage(text);
        filler.fill(message);
        try (MessageProducer producer = session().createProducer(to)) {
            producer.send(message);
        }
        return message;
    }

    protected Message send(Destination to, String text) throws JMSException {
        return send(to, text, message -> { });
    }

    /** Sends one text message with a delivery mode, a priority and a time to live. */
    protected Message send(Destination to, String text, int mode, int priority, long timeToLive) throws JMSException {
        Message message = session().createTextMessage(text);
        try (MessageProducer producer = session().createProducer(to)) {
            producer.send(message, mode, priority, timeToLive);
        }
        return message;
    }

    protected void send(Destination to, String... texts) throws JMSException {
        send(session(), to, List.of(texts));
    }

    /** Sends persistent text messages, and leaves any commit to the caller. */
    protected static void send(Session session, Destination to, List<String> texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(to)) {
            for (String text : texts) {
                producer.send(session.createTextMessage(text));
            }
        }
    }

    /** Sends many persistent text messages quickly, in transactions. */
    protected void sendAll(Destination to, List<String> texts, Filler filler) throws JMSException {
        try (Connection connection = connect()) {
            Session session = connection.createSession(Session.SESSION_TRANSACTED);
            MessageProducer producer = session.createProducer(to);
            int sent = 0;
            for (String text : texts) {
                Message message = session.createTextMessage(text);
                filler.fill(message);
                producer.send(message);
                if (++sent % 1000 == 0) {
                    session.commit();
                }
            }
            session.commit();
        }
    }

    protected void sendAll(Destination to, List<String> texts) throws JMSException {
        sendAll(to, texts, message -> { });
    }

    /** Returns the numbers from {@code from} up to but not including {@code to}, as texts. */
    protected static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toList();
    }

    protected static List<String> numbers(int count) {
        return numbers(0, count);
    }

    protected static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    protected static int deliveryCount(Message message) throws JMSException {
        return message.getIntProperty("JMSXDeliveryCount");
    }

    /** Receives a message that must come. */
    protected static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE);
        assertThat(message).as("the next message").isNotNull();
        return message;
    }

    /** Receives the texts of so many messages, which must come. */
    protected static List<String> receive(MessageConsumer consumer, int count) throws JMSException {
        List<String> texts = new ArrayList<>();
        while (texts.size() < count) {
            Message message = consumer.receive(PATIENCE);
            if (message == null) {
                throw new AssertionError("only " + texts.size() + " of " + count + " messages came, ending with "
                        + texts.subList(Math.max(0, texts.size() - 10), texts.size()));
            }
            texts.add(text(message));
        }
        return texts;
    }

    protected static void expectNothing(MessageConsumer consumer) throws JMSException {
        assertThat(consumer.receive(QUIET)).as("a message that should not come").isNull();
    }

    /** Asserts that exactly these texts come, in this order. */
    protected static void expect(MessageConsumer consumer, List<String> texts) throws JMSException {
        assertThat(receive(consumer, texts.size())).isEqualTo(texts);
        expectNothing(consumer);
    }

    protected static void expect(MessageConsumer consumer, String... texts) throws JMSException {
        expect(consumer, List.of(texts));
    }

    /** Asserts that exactly these texts come, in any order. */
    protected static void expectInAnyOrder(MessageConsumer consumer, List<String> texts) throws JMSException {
        assertSameTexts(receive(consumer, texts.size()), texts);
        expectNothing(consumer);
    }

    /** Asserts that two lists are equal but for their order, and is quick about long ones. */
    protected static void assertSameTexts(List<String> actual, List<String> expected) {
        assertThat(actual.stream().sorted().toList()).isEqualTo(expected.stream().sorted().toList());
    }

    /** Returns the texts that a browser finds. */
    protected List<String> browse(Queue queue, String selector) throws JMSException {
        try (QueueBrowser browser = session().createBrowser(queue, selector)) {
            return texts(browser);
        }
    }

    protected List<String> browse(Queue queue) throws JMSException {
        return browse(queue, null);
    }

    protected static List<String> texts(QueueBrowser browser) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements();) {
            texts.add(text((Message) messages.nextElement()));
        }
        return texts;
    }
}
