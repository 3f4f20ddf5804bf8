package tidings.bench;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.XAConnectionFactory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import javax.transaction.xa.XAException;

/** The Go interface workload.Producers over JMS: a thread for each producer, all sharing one counter. */
final class Producers extends Role {
    private static final int PIPELINED_BATCH = 100;

    /** Message numbers from first up to, but not including, end. */
    private record Range(long first, long end) {
    }

    private final long first;
    private final List<Thread> threads = new ArrayList<>();

    // Guarded by this.
    private long startedAt;
    private long next;
    private long limit;
    private boolean halted;

    Producers(ConnectionFactory factory, Job job, long first) {
        super(factory, job);
        this.first = first;
        next = first;
    }

    @Override
    Connection open(ConnectionFactory from) throws JMSException {
        return job.twoPhase() ? ((XAConnectionFactory) from).createXAConnection() : super.open(from);
    }

    @Override
    void start() throws JMSException {
        for (int i = 0; i < job.producers(); i++) {
            Connection connection = connect();
            connection.setExceptionListener(this::fail);
            Sender sender = new Sender(job, connection);
            Thread thread = new Thread(() -> run(connection, sender));
            threads.add(thread);
            thread.start();
        }
    }

    @Override
    synchronized byte[] poll(long newLimit) {
        if (startedAt == 0) {
            startedAt = Job.now();
        }
        limit = newLimit;
        notifyAll();
        return ByteBuffer.allocate(Long.BYTES).putLong(next).array();
    }

    @Override
    byte[] finish() throws Exception {
        halt();
        for (Thread thread : threads) {
            thread.join();
        }
        check();
        return poll(0);
    }

    @Override
    public void close() throws JMSException {
        halt();
        super.close();
    }

    private synchronized void halt() {
        halted = true;
        notifyAll();
    }

    /** Waits for up to most numbers; returns null once halted. */
    private synchronized Range take(int most) throws InterruptedException {
        while (next >= limit && !halted) {
            wait();
        }
        if (halted) {
            return null;
        }
        Range range = new Range(next, Math.min(next + most, limit));
        next = range.end();
        return range;
    }

    private void run(Connection connection, Sender sender) {
        int batch = job.sending().equals("pipelined") ? PIPELINED_BATCH : 1;
        try {
            for (Range range = take(batch); range != null; range = take(batch)) {
                long sent = awaitTurn(range.first());
                if (job.sending().equals("connections")) {
                    Connection brief = connect();
                    new Sender(job, brief).send(range.first(), range.end(), sent);
                    disconnect(brief);
                } else {
                    sender.send(range.first(), range.end(), sent);
                }
            }
            disconnect(connection);
        } catch (JMSException | XAException | InterruptedException | RuntimeException cause) {
            fail(cause);
        }
    }

    /** Returns the time from which a message's latency counts: now, or when it was due if it is late. */
    private long awaitTurn(long number) {
        if (job.rate() > 0) {
            long due = startedAt + TimeUnit.SECONDS.toNanos(number - first) / job.rate();
            long early = due - Job.now();
            if (early <= 0) {
                return due;
            }
            LockSupport.parkNanos(early);
        }
        return Job.now();
    }
}
