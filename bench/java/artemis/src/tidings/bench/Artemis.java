package tidings.bench;

import java.io.File;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;

/**
 * Runs Artemis with the journal that {@code artemis create} would choose. Arguments: the data
 * directory, the nanoseconds that one sync takes on its disk, then the listeners' URIs.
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
        tuneJournal(configuration, Integer.parseInt(arguments[1]));
        for (int i = 2; i < arguments.length; i++) {
            configuration.addAcceptorConfiguration("acceptor" + i, arguments[i]);
        }
        ActiveMQServers.newActiveMQServer(configuration).start();
        Thread.currentThread().join();
    }

    private static void tuneJournal(Configuration configuration, int syncNanoseconds) {
        if (!AIOSequentialFileFactory.isSupported()) {
            throw new IllegalStateException("Artemis's fastest journal needs libaio: install libaio1 or libaio");
        }
        configuration
                .setJournalType(JournalType.ASYNCIO)
                .setJournalDatasync(true)
                .setJournalSyncTransactional(true)
                .setJournalSyncNonTransactional(true)
                .setJournalBufferTimeout_AIO(syncNanoseconds)
                .setJournalDeviceBlockSize(4096)
                .setJournalMinFiles(10)
                .setJournalPoolFiles(100)
                .setJournalCompactMinFiles(50);
    }
}
