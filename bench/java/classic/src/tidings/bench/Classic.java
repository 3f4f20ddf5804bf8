package tidings.bench;

import java.io.File;
import java.util.List;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.DestinationInterceptor;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.broker.region.virtual.VirtualDestination;
import org.apache.activemq.broker.region.virtual.VirtualDestinationInterceptor;
import org.apache.activemq.broker.region.virtual.VirtualTopic;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** Runs ActiveMQ Classic tuned for throughput. Arguments: the data directory, then the listeners' URIs. */
public final class Classic {
    private Classic() {
    }

    public static void main(String[] arguments) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectory(arguments[0]);
        broker.setUseJmx(false);
        broker.setAdvisorySupport(false);
        broker.setSchedulerSupport(true);
        broker.setPersistenceAdapter(store(new File(arguments[0], "kahadb")));
        broker.setDestinationPolicy(policies());
        broker.setDestinationInterceptors(new DestinationInterceptor[] {virtualTopics()});
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(50);
        broker.start();
        // Adding a connector binds its port, which the benchmark takes for readiness.
        for (String uri : List.of(arguments).subList(1, arguments.length)) {
            broker.startTransportConnector(broker.addConnector(uri));
        }
        broker.waitUntilStopped();
    }

    private static KahaDBPersistenceAdapter store(File directory) {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(directory);
        store.setJournalDiskSyncStrategy("always");
        // Otherwise a send is confirmed without being written, if a consumer is quick enough.
        store.setConcurrentStoreAndDispatchQueues(false);
        store.setPreallocationStrategy("zeros");
        store.setPreallocationScope("entire_journal_async");
        store.setIndexCacheSize(100_000);
        store.setIndexWriteBatchSize(10_000);
        return store;
    }

    private static PolicyMap policies() {
        PolicyEntry prioritized = policy();
        prioritized.setQueue("bench.priorities.>");
        prioritized.setPrioritizedMessages(true);
        PolicyMap policies = new PolicyMap();
        policies.setDefaultEntry(policy());
        policies.setPolicyEntries(List.of(prioritized));
        return policies;
    }

    private static PolicyEntry policy() {
        PolicyEntry policy = new PolicyEntry();
        policy.setExpireMessagesPeriod(0);
        policy.setMaxPageSize(1000);
        return policy;
    }

    private static DestinationInterceptor virtualTopics() {
        VirtualTopic topics = new VirtualTopic();
        topics.setName("VirtualTopic.>");
        topics.setTransactedSend(true); // One sync for all the copies.
        VirtualDestinationInterceptor interceptor = new VirtualDestinationInterceptor();
        interceptor.setVirtualDestinations(new VirtualDestination[] {topics});
        return interceptor;
    }
}
