package tidings.bench;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** The fields of the Go type workload.Job that a driver needs; that type documents them. */
record Job(
        List<Place> targets, List<Place> sources, List<List<Integer>> connections, int width, String selector,
        int producers, String sending, int rate, int ackEvery,
        int bodyBytes, boolean nonPersistent, int properties, int messageGroups, boolean priorities,
        int delayMilliseconds) {

    /** A body starts with the message's number and the time it was sent. */
    static final int STAMP_BYTES = 16;
    private static final int FILLER_PERIOD = 251;

    /** A workload.Destination or a workload.Source. */
    record Place(String name, boolean topic, String subscription, boolean shared, String selector) {
        Destination in(Session session) throws JMSException {
            return topic ? session.createTopic(name) : session.createQueue(name);
        }
    }

    boolean twoPhase() {
        return sending.equals("xa");
    }

    ByteBuffer newBody() {
        byte[] body = new byte[bodyBytes];
        for (int i = 0; i < body.length; i++) {
            body[i] = (byte) (i % FILLER_PERIOD);
        }
        return ByteBuffer.wrap(body);
    }

    /** Unix nanoseconds, the clock that all drivers share. */
    static long now() {
        Instant now = Instant.now();
        return TimeUnit.SECONDS.toNanos(now.getEpochSecond()) + now.getNano();
    }
}
