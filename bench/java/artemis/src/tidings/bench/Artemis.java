package tidings.bench;

import java.io.File;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;

/**
 * Runs Artemis tuned for throughput. Arguments: the data directory, the journal type, the
 * nanoseconds that one sync takes (which sets the journal's batching), then the listeners' URIs.
 */
public final class Artemis {
    private Artemis() {
    }

    public static void main(String[] arguments) throws Exception {
        Configuration configuration = new ConfigurationImpl()
                .setSecurityEnabled(false)
                .setJMXManagementEnabled(false)
                .setCriticalAnalyzer(false) // It would take the pauses between turns for a hang.
                .setMaxDiskUsage(-1);
        configuration.setBrokerInstance(new File(arguments[0]));
        tuneJournal(configuration, JournalType.valueOf(arguments[1]), Integer.parseInt(arguments[2]));
        for (int i = 3; i < arguments.length; i++) {
            configuration.addAcceptorConfiguration("acceptor" + i, arguments[i]);
        }
        ActiveMQServers.newActiveMQServer(configuration).start();
        Thread.currentThread().join();
    }

    private static void tuneJournal(Configuration configuration, JournalType type, int syncNanoseconds) {
        if (type == JournalType.ASYNCIO && !AIOSequentialFileFactory.isSupported()) {
            throw new IllegalStateException("libaio is missing: install it, or pass -artemis-journal NIO");
        }
        configuration
                .setJournalType(type)
                .setJournalDatasync(true)
                .setJournalSyncTransactional(true)
                .setJournalSyncNonTransactional(true)
                .setJournalBufferTimeout_AIO(syncNanoseconds)
                .setJournalBufferTimeout_NIO(syncNanoseconds)
                .setJournalDeviceBlockSize(4096)
                .setJournalMinFiles(10)
                .setJournalPoolFiles(100)
                .setJournalCompactMinFiles(50);
    }
}
