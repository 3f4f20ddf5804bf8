package tidings.runner;

import java.time.Duration;
import java.util.Deque;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;

/** A class of cases. Each case runs on a new instance, at the same time as others. */
public abstract class Suite {
    /** How long to wait for what must happen, in milliseconds. It is long because test machines are busy. */
    public static final long PATIENCE = 30_000;

    private static final AtomicInteger NAMES = new AtomicInteger();

    /** The broker under test. */
    protected Broker broker;
    /** The kind of client that the Go test asks for. */
    protected String flavour;

    private final Deque<AutoCloseable> resources = new ConcurrentLinkedDeque<>();

    /** Returns a name that no other case uses. */
    protected static String unique(String stem) {
        return stem + NAMES.incrementAndGet();
    }

    /** Chooses a size: the first by default, the second under {@code go test -full}. */
    protected static int scaled(int quick, int full) {
        return Boolean.getBoolean("tidings.full") ? full : quick;
    }

    /** Waits until a condition holds. */
    protected static void await(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + Duration.ofMillis(PATIENCE).toNanos();
        while (!condition.call()) {
            if (System.nanoTime() - deadline > 0) {
                throw new AssertionError("gave up waiting until " + what);
            }
            Thread.sleep(10);
        }
    }

    /** Closes a resource when the case ends, ahead of those registered earlier. */
    protected <T extends AutoCloseable> T closing(T resource) {
        resources.push(resource);
        return resource;
    }

    /** Runs a task on a thread of its own, which is interrupted when the case ends. */
    protected <T> Future<T> background(Callable<T> task) {
        FutureTask<T> future = new FutureTask<>(task);
        new Thread(future).start();
        closing(() -> future.cancel(true));
        return future;
    }

    /** Closes the resources. Many have lost their broker on purpose, so a failure here is only noted. */
    void close() {
        for (AutoCloseable resource : resources) {
            try {
                resource.close();
            } catch (Exception e) {
                System.err.println("closing after " + getClass().getSimpleName() + ": " + e);
            }
        }
    }
}
