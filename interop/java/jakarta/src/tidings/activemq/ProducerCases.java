package tidings.activemq;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.command.ActiveMQMessage;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** The ActiveMQ client's ways of sending. */
public class ProducerCases extends JmsSuite {
    @Case
    public void everySendOptionDeliversInOrder() throws Exception {
        for (String option : List.of("useAsyncSend=true", "alwaysSyncSend=true", "sendTimeout=30000",
                "copyMessageOnSend=false", "disableTimeStampsByDefault=true")) {
            Queue queue = newQueue();
            send(session(options().with("jms." + option), AUTO_ACKNOWLEDGE), queue, numbers(20));
            assertThat(receive(consumer(queue), 20)).as(option).isEqualTo(numbers(20));
        }
    }

    @Case
    public void aProducerWindowNeverLeaks() throws Exception {
        Queue queue = newQueue();
        Session session = session(options().with("jms.useAsyncSend=true").with("jms.producerWindowSize=4096"),
                AUTO_ACKNOWLEDGE);
        Future<?> sending = background(() -> {
            MessageProducer producer = session.createProducer(null);
            for (String text : numbers(200)) {
                Message message = session.createTextMessage(text);
                message.setStringProperty("padding", "x".repeat(500));
                producer.send(session.createTopic("unheard"), message, DeliveryMode.NON_PERSISTENT, 4, 1);
                producer.send(queue, message);
            }
            return null;
        });
        expect(consumer(queue), numbers(200));
        sending.get(PATIENCE, MILLISECONDS);
    }

    @Case
    public void callbacksConfirmPipelinedSends() throws Exception {
        Queue queue = newQueue();
        ActiveMQMessageProducer producer = (ActiveMQMessageProducer) session().createProducer(queue);
        Inbox outcomes = new Inbox();
        for (String text : numbers(200)) {
            producer.send(session().createTextMessage(text), new AsyncCallback() {
                @Override
                public void onSuccess() {
                    outcomes.add(text);
                }

                @Override
                public void onException(JMSException e) {
                    outcomes.add(e.toString());
                }
            });
        }
        assertSameTexts(outcomes.take(200), numbers(200));
        assertThat(browse(queue)).isEqualTo(numbers(200));
    }

    @Case
    public void compressedBodiesSurviveAndTheirPropertiesAreSelectable() throws Exception {
        Queue queue = newQueue();
        Session session = session(options().with("jms.useCompression=true"), AUTO_ACKNOWLEDGE);
        String text = "squeeze ".repeat(5000);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeUTF(text);
        MapMessage map = session.createMapMessage();
        map.setString("text", text);
        StreamMessage stream = session.createStreamMessage();
        stream.writeString(text);
        for (Message message : List.of(session.createTextMessage(text), bytes, map, stream,
                session.createObjectMessage(text))) {
            message.setBooleanProperty("squeezed", true);
            session.createProducer(queue).send(message);
        }
        MessageConsumer consumer = consumer(queue, "squeezed");
        ActiveMQMessage first = (ActiveMQMessage) receive(consumer);
        assertThat(first.isCompressed()).isTrue();
        assertThat(text(first)).isEqualTo(text);
        assertThat(((BytesMessage) receive(consumer)).readUTF()).isEqualTo(text);
        assertThat(((MapMessage) receive(consumer)).getString("text")).isEqualTo(text);
        assertThat(((StreamMessage) receive(consumer)).readString()).isEqualTo(text);
        assertThat(((ObjectMessage) receive(consumer)).getObject()).isEqualTo(text);
    }

    @Case
    public void nestedPropertiesSurviveAndDoNotConfuseSelectors() throws Exception {
        Queue queue = newQueue();
        Map<String, Object> nested = Map.of("list", List.of(1, "two"));
        send(queue, "nested", message -> {
            message.setObjectProperty("nested", nested);
            message.setIntProperty("plain", 1);
        });
        Message received = receive(consumer(queue, "plain = 1"));
        assertThat(received.getObjectProperty("nested")).hasToString(nested.toString());
    }
}
