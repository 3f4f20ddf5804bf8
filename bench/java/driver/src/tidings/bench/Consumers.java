package tidings.bench;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** The Go interface workload.Consumers over JMS. */
final class Consumers extends Role {
    /** Clients search a session's consumers for each delivery, so no session gets very many. */
    private static final int CONSUMERS_PER_SESSION = 250;

    private final List<Connection> connections = new ArrayList<>();
    private final List<Receiver> receivers = new ArrayList<>();

    Consumers(ConnectionFactory factory, Job job) {
        super(factory, job);
    }

    @Override
    void start() throws JMSException {
        for (List<Integer> sources : job.connections()) {
            Connection connection = connect();
            Job.Place sample = job.sources().get(sources.get(0));
            if (!sample.subscription().isEmpty() && !sample.shared()) {
                connection.setClientID(UUID.randomUUID().toString());
            }
            connection.setExceptionListener(this::fail);
            connections.add(connection);
            for (int from = 0; from < sources.size(); from += CONSUMERS_PER_SESSION) {
                int to = Math.min(from + CONSUMERS_PER_SESSION, sources.size());
                receivers.add(new Receiver(this, connection, sources.subList(from, to)));
            }
        }
        for (Connection connection : connections) {
            connection.start();
        }
    }

    @Override
    byte[] poll(long unused) {
        ByteArrayOutputStream receipts = new ByteArrayOutputStream();
        receivers.forEach(receiver -> receiver.moveReceipts(receipts));
        return receipts.toByteArray();
    }

    @Override
    byte[] finish() throws Exception {
        for (Connection connection : connections) {
            connection.stop();
        }
        for (Receiver receiver : receivers) {
            receiver.stop();
        }
        boolean[] deleted = new boolean[job.sources().size()];
        for (Receiver receiver : receivers) {
            receiver.unsubscribe(deleted);
        }
        check();
        close();
        return new byte[0];
    }
}
