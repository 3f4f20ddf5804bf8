package tidings.jms;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.StreamMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Bodies, headers and properties arrive as they were sent. */
public class MessageCases extends JmsSuite {
    private Message roundTrip(Message message) throws JMSException {
        Queue queue = newQueue();
        session().createProducer(queue).send(message);
        return receive(consumer(queue));
    }

    @Case
    public void textSurvives() throws Exception {
        for (String text : Arrays.asList("", null, "plain", "nul \0, é, 世界, 😀", "long ".repeat(20_000))) {
            assertThat(text(roundTrip(session().createTextMessage(text)))).isEqualTo(text);
        }
    }

    @Case
    public void largeBytesSurvive() throws Exception {
        byte[] body = new byte[5 << 20];
        new Random(1).nextBytes(body);
        BytesMessage message = session().createBytesMessage();
        message.writeBytes(body);
        assertThat(Arrays.mismatch(roundTrip(message).getBody(byte[].class), body)).isEqualTo(-1);
    }

    @Case
    public void mapSurvives() throws Exception {
        MapMessage message = session().createMapMessage();
        message.setChar("char", 'é');
        message.setBytes("bytes", new byte[] {1, 2});
        message.setDouble("double", 2.5);
        MapMessage received = (MapMessage) roundTrip(message);
        assertThat(received.getObject("char")).isEqualTo('é');
        assertThat(received.getBytes("bytes")).containsExactly(1, 2);
        assertThat(received.getObject("double")).isEqualTo(2.5);
    }

    @Case
    public void streamSurvives() throws Exception {
        StreamMessage message = session().createStreamMessage();
        message.writeLong(7);
        message.writeString("seven");
        StreamMessage received = (StreamMessage) roundTrip(message);
        assertThat(received.readObject()).isEqualTo(7L);
        assertThat(received.readObject()).isEqualTo("seven");
        assertThatThrownBy(received::readObject).isInstanceOf(MessageEOFException.class);
    }

    @Case
    public void objectSurvives() throws Exception {
        ObjectMessage received = (ObjectMessage) roundTrip(session().createObjectMessage(new ArrayList<>(numbers(3))));
        assertThat(received.getObject()).isEqualTo(numbers(3));
    }

    @Case
    public void propertiesKeepTheirTypes() throws Exception {
        Map<String, Object> properties = Map.of("yes", true, "tiny", (byte) -1, "small", (short) 2, "whole", 3,
                "wide", 1L << 40, "single", 1.5f, "precise", 2.5, "word", "é世", "essay", "x".repeat(10_000));
        Message message = session().createMessage();
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        Message received = roundTrip(message);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            assertThat(received.getObjectProperty(property.getKey())).isEqualTo(property.getValue());
        }
    }

    @Case
    public void headersSurvive() throws Exception {
        Queue queue = newQueue();
        Topic replyTo = newTopic();
        Message sent = session().createMessage();
        sent.setJMSCorrelationID("correlation");
        sent.setJMSType("type");
        sent.setJMSReplyTo(replyTo);
        sent.setStringProperty("JMSXGroupID", "group");
        sent.setIntProperty("JMSXGroupSeq", 3);
        session().createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 3_600_000);

        Message received = receive(consumer(queue));
        assertThat(received.getJMSMessageID()).isEqualTo(sent.getJMSMessageID());
        assertThat(received.getJMSTimestamp()).isEqualTo(sent.getJMSTimestamp());
        assertThat(received.getJMSExpiration()).isEqualTo(sent.getJMSExpiration());
        assertThat(received.getJMSCorrelationID()).isEqualTo("correlation");
        assertThat(received.getJMSType()).isEqualTo("type");
        assertThat(received.getJMSReplyTo()).isEqualTo(replyTo);
        assertThat(received.getJMSDestination()).isEqualTo(queue);
        assertThat(received.getJMSDeliveryMode()).isEqualTo(DeliveryMode.NON_PERSISTENT);
        assertThat(received.getJMSPriority()).isEqualTo(7);
        assertThat(received.getJMSRedelivered()).isFalse();
        assertThat(received.getStringProperty("JMSXGroupID")).isEqualTo("group");
        assertThat(received.getIntProperty("JMSXGroupSeq")).isEqualTo(3);
        assertThat(deliveryCount(received)).isEqualTo(1);
    }

    @Case
    public void theSimplifiedApiWorks() throws Exception {
        Queue queue = newQueue();
        JMSContext context = closing(factory(options()).createContext());
        context.createProducer().setProperty("size", 2).send(queue, "hello");
        assertThat(text(context.createConsumer(queue, "size = 2").receive(PATIENCE))).isEqualTo("hello");
    }
}
