package tidings.jms;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Queues: order, competition, prefetch, priority and expiry. */
public class QueueCases extends JmsSuite {
    @Case
    public void aBacklogBeyondThePrefetchArrivesInOrder() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(2500));
        expect(consumer(queue), numbers(2500));
    }

    @Case
    public void anAnonymousProducerReachesManyQueues() throws Exception {
        List<Queue> queues = List.of(newQueue(), newQueue());
        MessageProducer producer = session().createProducer(null);
        for (Queue queue : queues) {
            producer.send(queue, session().createTextMessage(queue.getQueueName()));
        }
        for (Queue queue : queues) {
            expect(consumer(queue), queue.getQueueName());
        }
    }

    @Case
    public void competingConsumersGetFairShares() throws Exception {
        Queue queue = newQueue();
        List<MessageConsumer> consumers = List.of(consumer(queue), consumer(queue), consumer(queue));
        for (MessageConsumer consumer : consumers) {
            expectNothing(consumer);
        }
        send(session(), queue, numbers(30));
        List<String> all = new ArrayList<>();
        for (MessageConsumer consumer : consumers) {
            all.addAll(receive(consumer, 10));
        }
        assertSameTexts(all, numbers(30));
    }

    @Case
    public void aStalledConsumerHoldsOnlyItsPrefetch() throws Exception {
        Queue queue = newQueue();
        MessageConsumer stalled = session(options().prefetch(5), AUTO_ACKNOWLEDGE).createConsumer(queue);
        expectNothing(stalled);
        sendAll(queue, numbers(50));
        MessageConsumer busy = consumer(queue);
        List<String> received = new ArrayList<>(receive(busy, 45));
        expectNothing(busy);
        stalled.close();
        received.addAll(receive(busy, 5));
        assertSameTexts(received, numbers(50));
    }

    @Case
    public void unseenMessagesReturnInOrderAndUncounted() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(20));
        for (String expected : numbers(20)) {
            try (MessageConsumer consumer = session().createConsumer(queue)) {
                Message message = receive(consumer);
                assertThat(text(message)).isEqualTo(expected);
                assertThat(deliveryCount(message)).isEqualTo(1);
            }
        }
    }

    @Case
    public void prefetchZeroTakesOneMessagePerReceive() throws Exception {
        Queue queue = newQueue();
        MessageConsumer first = session(options().prefetch(0), AUTO_ACKNOWLEDGE).createConsumer(queue);
        MessageConsumer second = session(options().prefetch(0), AUTO_ACKNOWLEDGE).createConsumer(queue);
        send(queue, "a", "b", "c");
        assertThat(text(receive(first))).isEqualTo("a");
        assertThat(text(second.receiveNoWait())).isEqualTo("b");
        assertThat(text(first.receive())).isEqualTo("c");
        assertThat(second.receiveNoWait()).isNull();
    }

    @Case
    public void aPullThatTimedOutLeavesNoCredit() throws Exception {
        Queue queue = newQueue();
        expectNothing(session(options().prefetch(0), AUTO_ACKNOWLEDGE).createConsumer(queue));
        send(queue, "late");
        expect(consumer(queue), "late");
    }

    @Case
    public void aWaitingPullGetsTheNextMessage() throws Exception {
        Queue queue = newQueue();
        MessageConsumer consumer = session(options().prefetch(0), AUTO_ACKNOWLEDGE).createConsumer(queue);
        Future<List<String>> received = background(() -> receive(consumer, 20));
        send(session(), queue, numbers(20));
        assertThat(received.get()).isEqualTo(numbers(20));
    }

    @Case
    public void higherPrioritiesGoFirst() throws Exception {
        Queue queue = newQueue();
        for (String text : List.of("0a", "4a", "9a", "4b", "9b", "0b", "5a")) {
            send(queue, text, DeliveryMode.PERSISTENT, text.charAt(0) - '0', 0);
        }
        expect(consumer(queue), "9a", "9b", "5a", "4a", "4b", "0a", "0b");
    }

    @Case
    public void anExpiredMessageIsDeadLetteredWithoutAConsumer() throws Exception {
        Queue queue = newQueue();
        for (int mode : List.of(DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT)) {
            Message dead = receive(deadLettersOf(send(queue, "stale", mode, 4, 50)));
            assertThat(text(dead)).isEqualTo("stale");
            assertThat(dead.getJMSExpiration()).isZero();
        }
        send(queue, "fresh", DeliveryMode.PERSISTENT, 4, 3_600_000);
        expect(consumer(queue), "fresh");
    }

    @Case
    public void aMessageThatExpiresInThePrefetchBufferFreesItsCredit() throws Exception {
        Queue queue = newQueue();
        MessageConsumer consumer = session(options().prefetch(1), AUTO_ACKNOWLEDGE).createConsumer(queue);
        Message stale = send(queue, "stale", DeliveryMode.PERSISTENT, 4, 300);
        send(queue, "fresh");
        await("the message expires", () -> System.currentTimeMillis() > stale.getJMSExpiration() + 1);
        expect(consumer, "fresh");
        expect(deadLettersOf(stale), "stale");
    }
}
