package tidings.faults;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import tidings.runner.Case;
import tidings.runner.Proxy;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** A backlog in one place holds up nothing else. */
public class BacklogCases extends JmsSuite {
    @Case
    public void aSelectorFindsMessagesBehindABacklog() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        sendAll(queue, numbers(scaled(20_000, 1_000_000)), property("kind", "video"));
        sendAll(queue, numbers(10), property("kind", "image"));
        expect(consumer(queue, "kind = 'image'"), numbers(10));
    }

    @Case
    public void aStalledGroupBlocksNoOther() throws Exception {
        broker.dedicate();
        Queue queue = newQueue();
        sendAll(queue, Collections.nCopies(scaled(10_000, 100_000), "long"), group("long"));
        receive(session(options().prefetch(1), CLIENT_ACKNOWLEDGE).createConsumer(queue));
        Inbox inbox = new Inbox();
        consumer(queue).setMessageListener(inbox);
        consumer(queue).setMessageListener(inbox);
        sendAll(queue, numbers(1000), message -> group(text(message)).fill(message));
        assertThat(inbox.takeExactly(1000)).doesNotContain("long").doesNotHaveDuplicates();
    }

    @Case
    public void groupsFlowThroughConsumersThatCloseAfterEveryReceive() throws Exception {
        int length = scaled(20, 200);
        Queue queue = newQueue();
        Map<String, List<String>> byGroup = new HashMap<>();
        for (String id : numbers(50)) {
            sendAll(queue, numbers(length), group(id));
            byGroup.put(id, Collections.synchronizedList(new ArrayList<>()));
        }
        Semaphore unclaimed = new Semaphore(50 * length);
        List<Future<?>> workers = new ArrayList<>();
        for (int worker = 0; worker < 5; worker++) {
            Session session = session(options().prefetch(0), CLIENT_ACKNOWLEDGE);
            workers.add(background(() -> {
                while (unclaimed.tryAcquire()) {
                    try (MessageConsumer consumer = session.createConsumer(queue)) {
                        Message message = receive(consumer);
                        byGroup.get(message.getStringProperty("JMSXGroupID")).add(text(message));
                        message.acknowledge();
                    }
                }
                return null;
            }));
        }
        for (Future<?> worker : workers) {
            worker.get();
        }
        assertThat(byGroup.values()).containsOnly(numbers(length));
    }

    @Case
    public void offlineAndStalledSubscribersSlowNobodyAndCatchUp() throws Exception {
        // Each message has 16 KiB, so this is twice or ten times the memory limit.
        int count = scaled(2, 10) * 2048;
        broker.dedicate("limits: {memory: 32MiB}");
        Topic topic = newTopic();
        Proxy proxy = proxy();
        Session offline = session(options().clientId("offline"), AUTO_ACKNOWLEDGE);
        offline.createDurableSubscriber(topic, "name").close();
        MessageConsumer stalled = session(options().via(proxy.address()).clientId("stalled").prefetch(1000),
                AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "name");
        MessageConsumer healthy = session(options().clientId("healthy"), AUTO_ACKNOWLEDGE)
                .createDurableSubscriber(topic, "name");
        proxy.stall();
        Future<List<String>> received = background(() -> receive(healthy, count));
        sendAll(topic, numbers(count), property("padding", "x".repeat(16 << 10)));
        assertThat(received.get()).isEqualTo(numbers(count));
        proxy.resume();
        expect(stalled, numbers(count));
        expect(offline.createDurableSubscriber(topic, "name"), numbers(count));
    }

    @Case
    public void aChangedSelectorSetsTheBacklogAside() throws Exception {
        broker.dedicate();
        Topic topic = newTopic();
        Session owner = session(options().clientId("shop"), AUTO_ACKNOWLEDGE);
        owner.createDurableSubscriber(topic, "name").close();
        sendAll(topic, numbers(40), property("region", "EU"));
        sendAll(topic, numbers(40, 100), property("region", "US"));
        expectNothing(owner.createDurableSubscriber(topic, "name", "region = 'EU'", false));
        Matcher warning = Pattern.compile("WARN.*aside.* queue=(\\S+)").matcher(broker.log());
        assertThat(warning.find()).as("a warning that names the queue").isTrue();
        Queue aside = queue(warning.group(1));
        assertThat(browse(aside)).isEqualTo(numbers(100));
        expect(consumer(aside, "region = 'EU'"), numbers(40));
    }
}
