package tidings.qpid;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.apache.qpid.jms.message.JmsMessageSupport;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** What JMS 2.0 added to sending, and the outcomes that only AMQP has. */
public class DeliveryCases extends JmsSuite {
    @Case
    public void aDelayedMessageIsHiddenUntilItsTime() throws Exception {
        Queue queue = newQueue();
        MessageProducer producer = session().createProducer(queue);
        producer.setDeliveryDelay(3_600_000);
        producer.send(session().createTextMessage("in an hour"));
        producer.setDeliveryDelay(500);
        Message soon = session().createTextMessage("soon");
        producer.send(soon);
        MessageConsumer consumer = consumer(queue);
        Message received = receive(consumer);
        assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(soon.getJMSDeliveryTime());
        assertThat(received.getJMSDeliveryTime()).isEqualTo(soon.getJMSDeliveryTime());
        expectNothing(consumer);
        consumer.close();
        assertThat(browse(queue)).isEmpty();
    }

    @Case
    public void aContextSendsToAQueueAndATopicOfOneName() throws Exception {
        JMSContext context = closing(factory(options()).createContext());
        String name = unique("both");
        Queue queue = context.createQueue(name);
        Topic topic = context.createTopic(name);
        JMSConsumer subscriber = context.createConsumer(topic);
        context.createProducer().send(queue, "queued").send(topic, "published");
        assertThat(subscriber.receiveBody(String.class, PATIENCE)).isEqualTo("published");
        expect(consumer(queue), "queued");
    }

    @Case
    public void asynchronousSendsCompleteInOrderBeyondOneGrantOfCredit() throws Exception {
        Queue queue = newQueue();
        Inbox completed = new Inbox();
        JMSProducer producer = closing(factory(options()).createContext()).createProducer();
        producer.setAsync(new CompletionListener() {
            @Override
            public void onCompletion(Message message) {
                completed.onMessage(message);
            }

            @Override
            public void onException(Message message, Exception failure) {
                completed.add(failure.toString());
            }
        });
        numbers(5000).forEach(text -> producer.send(queue, text));
        assertThat(completed.take(5000)).isEqualTo(numbers(5000));
        expect(consumer(queue), numbers(5000));
    }

    @Case
    public void aMessageSpansManyFrames() throws Exception {
        Queue queue = newQueue();
        byte[] body = new byte[3_000_000];
        new Random(1).nextBytes(body);
        BytesMessage message = session().createBytesMessage();
        message.writeBytes(body);
        session().createProducer(queue).send(message);
        Session narrow = session(options().with("amqp.maxFrameSize=4096"), AUTO_ACKNOWLEDGE);
        assertThat(receive(narrow.createConsumer(queue)).getBody(byte[].class)).isEqualTo(body);
    }

    @Case
    public void aListenerThatAlwaysThrowsEndsInDeadLetters() throws Exception {
        for (int count : List.of(1, 20)) {
            Queue queue = newQueue();
            String type = unique("poison");
            sendAll(queue, numbers(count), message -> message.setJMSType(type));
            consumer(queue).setMessageListener(message -> {
                throw new IllegalStateException("on purpose");
            });
            expectInAnyOrder(deadLetters("JMSType = '" + type + "'"), numbers(count));
        }
    }

    @Case
    public void aListenerThatThrowsOnceGetsTheMessageAgain() throws Exception {
        Queue queue = newQueue();
        send(queue, "again");
        CompletableFuture<Message> first = new CompletableFuture<>();
        CompletableFuture<Message> second = new CompletableFuture<>();
        consumer(queue).setMessageListener(message -> {
            if (first.complete(message)) {
                throw new IllegalStateException("on purpose");
            }
            second.complete(message);
        });
        assertThat(text(second.get(PATIENCE, MILLISECONDS))).isEqualTo("again");
    }

    @Case
    public void consumersThatComeAndGoDoNotWearOutAWaitingMessage() throws Exception {
        Queue queue = newQueue();
        send(queue, "waiting");
        for (int round = 0; round < 30; round++) {
            MessageConsumer idle = session().createConsumer(queue);
            // A round trip gives the prefetch time to arrive.
            session().createProducer(queue).close();
            idle.close();
        }
        assertThat(deliveryCount(receive(consumer(queue)))).isEqualTo(1);
    }

    @Case
    public void rollbacksDoNotWearOutThePrefetch() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(50));
        Session session = session(options().prefetch(20), SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        for (String poison : numbers(5)) {
            for (int attempt = 1; attempt <= 7; attempt++) {
                Message message = receive(consumer);
                assertThat(text(message)).isEqualTo(poison);
                assertThat(deliveryCount(message)).isEqualTo(attempt);
                session.rollback();
            }
        }
        expect(consumer, numbers(5, 50));
    }

    @Case
    public void eachOutcomeHasItsEffect() throws Exception {
        Queue queue = newQueue();
        Message sent = send(queue, "judged", message -> { });
        MessageConsumer consumer = session(CLIENT_ACKNOWLEDGE).createConsumer(queue);
        assertThat(judge(consumer, JmsMessageSupport.RELEASED)).isEqualTo(1);
        assertThat(judge(consumer, JmsMessageSupport.MODIFIED_FAILED)).isEqualTo(1);
        assertThat(judge(consumer, JmsMessageSupport.MODIFIED_FAILED_UNDELIVERABLE)).isEqualTo(2);
        expectNothing(consumer);
        assertThat(judge(session(CLIENT_ACKNOWLEDGE).createConsumer(queue), JmsMessageSupport.REJECTED)).isEqualTo(3);
        expect(deadLettersOf(sent), "judged");
    }

    /** Settles the next message with an outcome, and returns the delivery count that it came with. */
    private static int judge(MessageConsumer consumer, int outcome) throws Exception {
        Message message = receive(consumer);
        message.setIntProperty(JmsMessageSupport.JMS_AMQP_ACK_TYPE, outcome);
        message.acknowledge();
        return deliveryCount(message);
    }

    @Case
    public void presettledMessagesFlowAndAreNotRedelivered() throws Exception {
        Queue queue = newQueue();
        Session session = session(options().with("jms.presettlePolicy.presettleAll=true"), AUTO_ACKNOWLEDGE);
        send(session, queue, numbers(2500));
        expect(session.createConsumer(queue), numbers(2500));
        session.close();
        expectNothing(consumer(queue));
    }
}
