package tidings.jms;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.util.List;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Browsers see everything and take nothing. */
public class BrowseCases extends JmsSuite {
    @Case
    public void anEmptyQueueEndsAtOnce() throws Exception {
        assertThat(browse(newQueue())).isEmpty();
    }

    @Case
    public void thereIsNoPageLimit() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(2500));
        assertThat(browse(queue)).isEqualTo(numbers(2500));
        Message first = receive(consumer(queue));
        assertThat(text(first)).isEqualTo("0");
        assertThat(first.getJMSRedelivered()).isFalse();
    }

    @Case
    public void aSelectorApplies() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(10), message -> message.setIntProperty("number", Integer.parseInt(text(message))));
        assertThat(browse(queue, "number >= 7")).isEqualTo(numbers(7, 10));
    }

    @Case
    public void anyPrefetchAndSessionModeWorks() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(25));
        for (int prefetch : List.of(0, 1, 4)) {
            Connection connection = connect(options().prefetch(prefetch));
            for (int mode : List.of(AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED)) {
                assertThat(texts(connection.createSession(mode).createBrowser(queue)))
                        .as("prefetch %d, mode %d", prefetch, mode).isEqualTo(numbers(25));
            }
        }
        expect(consumer(queue), numbers(25));
    }
}
