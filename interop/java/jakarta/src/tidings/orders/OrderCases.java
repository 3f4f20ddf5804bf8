package tidings.orders;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import tidings.runner.Case;
import tidings.support.Flavour;
import tidings.support.JmsSuite;

/** The main job: orders fan out to two listeners in two instances, while everything is killed in turn. */
public class OrderCases extends JmsSuite {
    private static final int ORDERS = 100_000;
    private static final int PUBLISHERS = 8;

    private final Semaphore released = new Semaphore(0);
    private final AtomicInteger confirmed = new AtomicInteger();
    private final Process[] instances = new Process[2];

    /** A process is killed and started again. */
    private interface Fault {
        void strike() throws Exception;
    }

    @Case
    public void everyConfirmedOrderGetsOneReceiptPerListener() throws Exception {
        broker.dedicate();
        restartInstance(0);
        restartInstance(1);
        List<Future<?>> publishers = new ArrayList<>();
        for (int publisher = 0; publisher < PUBLISHERS; publisher++) {
            publishers.add(publish(numbers(publisher * ORDERS / PUBLISHERS, (publisher + 1) * ORDERS / PUBLISHERS)));
        }
        List<Fault> faults = List.of(this::crashAndRestart, () -> restartInstance(0), this::crashAndRestart,
                () -> restartInstance(1), this::crashAndRestart);
        // Each fault strikes in the middle of its share of the orders, however fast or slow the machine is.
        int rounds = faults.size() * scaled(1, 10);
        int share = ORDERS / rounds;
        for (int round = 0; round < rounds; round++) {
            released.release(share);
            awaitConfirmed(round * share + share / 2);
            faults.get(round % faults.size()).strike();
        }
        awaitConfirmed(ORDERS);
        for (Future<?> publisher : publishers) {
            publisher.get();
        }
        try {
            audit();
        } finally {
            // A dead letter says more about a missing receipt than the count does.
            expectNothing(deadLetters(null));
        }
    }

    /** Waits for as long as the publishers make progress. */
    private void awaitConfirmed(int goal) throws Exception {
        while (confirmed.get() < goal) {
            int step = Math.min(goal, confirmed.get() + 1000);
            await(step + " orders are confirmed", () -> confirmed.get() >= step);
        }
    }

    private Future<?> publish(List<String> orders) throws JMSException {
        Session session = session(options().failover(), AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(session.createTopic(ShopInstance.ORDERS));
        return background(() -> {
            for (String order : orders) {
                released.acquire();
                producer.send(session.createTextMessage(order));
                confirmed.incrementAndGet();
            }
            return null;
        });
    }

    /** Kills an instance with SIGKILL, if it runs, and starts it. */
    private void restartInstance(int index) throws Exception {
        if (instances[index] != null) {
            assertThat(instances[index].isAlive()).as("instance %d lives", index).isTrue();
            instances[index].destroyForcibly().waitFor();
        }
        Process instance = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
                "-cp", System.getProperty("java.class.path"), ShopInstance.class.getName(),
                flavour, broker.address(Flavour.named(flavour).listener()))
                .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        closing(instance::destroyForcibly);
        instances[index] = instance;
        assertThat(instance.inputReader().readLine()).isEqualTo("listening");
    }

    private void audit() throws Exception {
        List<MessageConsumer> receipts = new ArrayList<>();
        for (String listener : ShopInstance.LISTENERS) {
            MessageConsumer consumer = session(DUPS_OK_ACKNOWLEDGE)
                    .createConsumer(queue(ShopInstance.receiptsOf(listener)));
            Set<String> outstanding = new HashSet<>(numbers(ORDERS));
            for (String order : receive(consumer, ORDERS)) {
                assertThat(outstanding.remove(order)).as("%s's receipt %s is its first", listener, order).isTrue();
            }
            receipts.add(consumer);
        }
        // With the instances gone, an order that could still earn a second receipt has to show itself.
        for (Process instance : instances) {
            instance.destroyForcibly().waitFor();
        }
        for (String listener : ShopInstance.LISTENERS) {
            expectNothing(ShopInstance.subscribe(Flavour.named(flavour), session(), listener));
        }
        for (MessageConsumer consumer : receipts) {
            expectNothing(consumer);
        }
    }
}
