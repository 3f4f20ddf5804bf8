package tidings.bench;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;

/** The producers or the consumers of one job: their connections, and the first thing to go wrong on any. */
abstract class Role implements AutoCloseable {
    final Job job;
    private final ConnectionFactory factory;
    private final Set<Connection> connections = ConcurrentHashMap.newKeySet();
    private final AtomicReference<Exception> failure = new AtomicReference<>();

    Role(ConnectionFactory factory, Job job) {
        this.factory = factory;
        this.job = job;
    }

    /** Connects, and returns when ready for work. */
    abstract void start() throws Exception;

    /** Answers the benchmark's regular poll. */
    abstract byte[] poll(long argument);

    /** Ends the work in good order, and gives the last answer. */
    abstract byte[] finish() throws Exception;

    /** Makes the kind of connection that the role needs. */
    Connection open(ConnectionFactory from) throws JMSException {
        return from.createConnection();
    }

    final Connection connect() throws JMSException {
        Connection connection = open(factory);
        connections.add(connection);
        return connection;
    }

    final void disconnect(Connection connection) throws JMSException {
        connections.remove(connection);
        connection.close();
    }

    final void fail(Exception cause) {
        failure.compareAndSet(null, cause);
    }

    final void check() throws Exception {
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    @Override
    public void close() throws JMSException {
        for (Connection connection : connections) {
            disconnect(connection);
        }
    }
}
