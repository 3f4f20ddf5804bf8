package tidings.artemis;

import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** Runs Artemis in memory, with AMQP on the host:port that is its one argument. */
public final class Embedded {
    private Embedded() {
    }

    public static void main(String[] arguments) throws Exception {
        Configuration configuration = new ConfigurationImpl()
                .setPersistenceEnabled(false)
                .setSecurityEnabled(false)
                .setJMXManagementEnabled(false)
                .setMaxDiskUsage(-1)
                .addAcceptorConfiguration("amqp", "tcp://" + arguments[0] + "?protocols=AMQP")
                .addAddressSetting("#", new AddressSettings()
                        .setDeadLetterAddress(SimpleString.of("ActiveMQ.DLQ"))
                        .setMaxDeliveryAttempts(7));
        ActiveMQServers.newActiveMQServer(configuration).start();
        System.out.println("artemis ready");
        Thread.currentThread().join();
    }
}
