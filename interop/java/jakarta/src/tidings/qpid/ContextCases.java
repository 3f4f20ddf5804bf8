package tidings.qpid;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import jakarta.jms.TransactionRolledBackRuntimeException;
import java.util.concurrent.CompletableFuture;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** The simplified API of JMS 2.0. */
public class ContextCases extends JmsSuite {
    private JMSContext context(int mode) {
        return closing(factory(options()).createContext(mode));
    }

    @Case
    public void aDelayedEventWaitsInADurableSubscriptionThroughACrash() throws Exception {
        broker.dedicate("");
        JMSContext context = context(JMSContext.SESSION_TRANSACTED);
        Topic topic = newTopic();
        context.createSharedDurableConsumer(topic, "audit").close();
        context.createProducer().setDeliveryDelay(3_600_000).send(topic, "in an hour");
        context.createProducer().setDeliveryDelay(500).send(topic, "soon");
        context.commit();
        context.close();
        crashAndRestart();
        JMSConsumer consumer = context(JMSContext.AUTO_ACKNOWLEDGE).createSharedDurableConsumer(topic, "audit");
        Message received = consumer.receive(PATIENCE);
        assertThat(System.currentTimeMillis()).isGreaterThanOrEqualTo(received.getJMSDeliveryTime());
        assertThat(text(received)).isEqualTo("soon");
        assertThat(consumer.receiveNoWait()).isNull();
    }

    @Case
    public void aTemporaryTopicServesItsSubscribersUntilItIsDeleted() throws Exception {
        JMSContext owner = context(JMSContext.AUTO_ACKNOWLEDGE);
        JMSContext other = context(JMSContext.AUTO_ACKNOWLEDGE);
        TemporaryTopic topic = owner.createTemporaryTopic();
        Destination asOthersKnowIt;
        try (JMSConsumer one = owner.createConsumer(topic); JMSConsumer two = owner.createConsumer(topic)) {
            other.createProducer().send(topic, "both");
            assertThat(one.receiveBody(String.class, PATIENCE)).isEqualTo("both");
            asOthersKnowIt = two.receive(PATIENCE).getJMSDestination();
        }
        topic.delete();
        assertThatThrownBy(() -> other.createProducer().send(asOthersKnowIt, "late"))
                .isInstanceOf(InvalidDestinationRuntimeException.class);
    }

    @Case
    public void aFullQueueFailsAnAsynchronousSendAndACommit() throws Exception {
        broker.dedicate("queues: {small: {max-messages: 1}}");
        Queue small = queue("small");
        send(small, "fits");
        CompletableFuture<Exception> refusal = new CompletableFuture<>();
        context(JMSContext.AUTO_ACKNOWLEDGE).createProducer().setAsync(new CompletionListener() {
            @Override
            public void onCompletion(Message message) {
                refusal.complete(null);
            }

            @Override
            public void onException(Message message, Exception cause) {
                refusal.complete(cause);
            }
        }).send(small, "too many");
        assertThat(refusal.get(PATIENCE, MILLISECONDS)).isInstanceOf(ResourceAllocationException.class);

        JMSContext transacted = context(JMSContext.SESSION_TRANSACTED);
        transacted.createProducer().send(small, "too many");
        assertThatThrownBy(transacted::commit).isInstanceOf(TransactionRolledBackRuntimeException.class);
    }
}
