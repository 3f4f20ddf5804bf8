package tidings.support;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import tidings.runner.Suite;

/** A listener that keeps the texts it is given, for a case to wait for. */
public final class Inbox implements MessageListener {
    private final BlockingQueue<String> texts = new LinkedBlockingQueue<>();

    @Override
    public void onMessage(Message message) {
        try {
            add(((TextMessage) message).getText());
        } catch (JMSException e) {
            add(e.toString());
        }
    }

    /** Adds a text that came some other way. */
    public void add(String text) {
        texts.add(text);
    }

    /** Returns how many texts wait to be taken. */
    public int size() {
        return texts.size();
    }

    /** Removes and returns so many texts, which must come. */
    public List<String> take(int count) throws InterruptedException {
        List<String> taken = new ArrayList<>();
        while (taken.size() < count) {
            String text = texts.poll(Suite.PATIENCE, MILLISECONDS);
            assertThat(text).as("message %d of %d", taken.size() + 1, count).isNotNull();
            taken.add(text);
        }
        return taken;
    }

    /** Takes so many texts, and asserts that no more follow. */
    public List<String> takeExactly(int count) throws InterruptedException {
        List<String> taken = take(count);
        assertThat(texts.poll(JmsSuite.QUIET, MILLISECONDS)).as("a message too many").isNull();
        return taken;
    }
}
