package tidings.frameworks;

import static jakarta.jms.Session.SESSION_TRANSACTED;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import jakarta.jms.Connection;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** The pooled-jms connection pool, whose sessions and anonymous producers serve many borrowers. */
public class PoolCases extends JmsSuite {
    private JmsPoolConnectionFactory pool() {
        JmsPoolConnectionFactory pool = new JmsPoolConnectionFactory();
        pool.setConnectionFactory(factory(options().failover()));
        pool.setMaxConnections(2);
        closing(pool::stop);
        return pool;
    }

    @Case
    public void borrowersOnManyThreadsLoseAndDoubleNothing() throws Exception {
        JmsTemplate template = new JmsTemplate(pool());
        Map<Queue, Future<?>> senders = new HashMap<>();
        for (int sender = 0; sender < 4; sender++) {
            Queue queue = newQueue();
            senders.put(queue, background(() -> {
                numbers(100).forEach(text -> template.convertAndSend(queue, text));
                return null;
            }));
        }
        for (Map.Entry<Queue, Future<?>> sender : senders.entrySet()) {
            sender.getValue().get(PATIENCE, MILLISECONDS);
            expect(consumer(sender.getKey()), numbers(100));
        }
    }

    @Case
    public void aReturnedSessionLeavesNoWorkBehind() throws Exception {
        JmsPoolConnectionFactory pool = pool();
        Queue queue = newQueue();
        for (String text : numbers(6)) {
            try (Connection connection = pool.createConnection()) {
                Session session = connection.createSession(SESSION_TRANSACTED);
                send(session, queue, List.of(text));
                session.commit();
                send(session, queue, List.of("abandoned"));
            }
        }
        expect(consumer(queue), numbers(6));
    }
}
