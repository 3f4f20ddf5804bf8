package tidings.jms;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** Message groups. */
public class GroupCases extends JmsSuite {
    @Case
    public void aGroupSticksToOneConsumerAndMovesInOrderWhenItLeaves() throws Exception {
        Queue queue = newQueue();
        // A group with nothing unacknowledged may be dealt again when a consumer joins.
        MessageConsumer owner = session(CLIENT_ACKNOWLEDGE).createConsumer(queue);
        send(queue, "first", group("g"));
        receive(owner);
        MessageConsumer other = consumer(queue);
        sendAll(queue, numbers(20), group("g"));
        expectNothing(other);
        assertThat(receive(owner, 4)).isEqualTo(numbers(4));
        receive(owner).acknowledge();
        owner.close();
        expect(other, numbers(5, 20));
    }

    @Case
    public void thousandsOfGroupsKeepTheirOwners() throws Exception {
        int groups = 1500;
        Queue queue = newQueue();
        Inbox deliveries = new Inbox();
        for (String name : List.of("a", "b", "c")) {
            consumer(queue).setMessageListener(message -> deliveries.add(name + groupOf(message)));
        }
        Filler ownGroup = message -> group(text(message)).fill(message);
        sendAll(queue, numbers(groups), ownGroup);
        List<String> owners = deliveries.take(groups);
        List<String> shuffled = new ArrayList<>(numbers(groups));
        Collections.shuffle(shuffled, new Random(1));
        sendAll(queue, shuffled, ownGroup);
        assertSameTexts(deliveries.take(groups), owners);
    }

    private static String groupOf(Message message) {
        try {
            return message.getStringProperty("JMSXGroupID");
        } catch (JMSException e) {
            throw new IllegalStateException(e);
        }
    }

    @Case
    public void aRolledBackMessageStaysAheadOfItsGroup() throws Exception {
        for (int prefetch : List.of(1, 100)) {
            Queue queue = newQueue();
            sendAll(queue, numbers(1, 11), group("g"));
            Session session = session(options().prefetch(prefetch), SESSION_TRANSACTED);
            MessageConsumer consumer = session.createConsumer(queue);
            List<String> committed = new ArrayList<>();
            List<Integer> countsOfThird = new ArrayList<>();
            while (committed.size() < 10) {
                Message message = receive(consumer);
                if (text(message).equals("3")) {
                    countsOfThird.add(deliveryCount(message));
                    if (countsOfThird.size() < 3) {
                        session.rollback();
                        continue;
                    }
                }
                committed.add(text(message));
                session.commit();
            }
            assertThat(committed).isEqualTo(numbers(1, 11));
            assertThat(countsOfThird).containsExactly(1, 2, 3);
        }
    }
}
