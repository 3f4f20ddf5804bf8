package tidings.frameworks;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;
import tidings.support.Options;

/** Spring's JmsTemplate and listener container. */
public class SpringCases extends JmsSuite {
    private JmsTemplate template(ConnectionFactory factory) {
        JmsTemplate template = new JmsTemplate(factory);
        template.setReceiveTimeout(PATIENCE);
        return template;
    }

    private DefaultMessageListenerContainer container(Options options, Destination from, Object listener) {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory(options));
        container.setDestination(from);
        container.setMessageListener(listener);
        container.setReceiveTimeout(100);
        return container;
    }

    private void start(DefaultMessageListenerContainer container) {
        container.afterPropertiesSet();
        closing(container::shutdown);
        container.start();
    }

    @Case
    public void aTemplateWithAConnectionPerCallKeepsOrder() throws Exception {
        JmsTemplate template = template(factory(options()));
        Queue queue = newQueue();
        numbers(15).forEach(text -> template.convertAndSend(queue, text));
        for (String text : numbers(15)) {
            Message message = template.receive(queue);
            assertThat(text(message)).isEqualTo(text);
            assertThat(message.getJMSRedelivered()).isFalse();
        }
    }

    @Case
    public void aCachingTemplateRequestsAndAContainerReplies() throws Exception {
        Queue service = newQueue();
        start(container(options(), service, (SessionAwareMessageListener<TextMessage>) (request, session) ->
                send(session, request.getJMSReplyTo(), List.of("re: " + request.getText()))));
        CachingConnectionFactory caching = new CachingConnectionFactory(factory(options()));
        closing(caching::destroy);
        JmsTemplate template = template(caching);
        for (String text : numbers(20)) {
            Message reply = template.sendAndReceive(service, session -> session.createTextMessage(text));
            assertThat(text(reply)).isEqualTo("re: " + text);
        }
    }

    @Case
    public void aCachedContainerSharesAQueueAmongItsThreads() throws Exception {
        Queue queue = newQueue();
        Inbox inbox = new Inbox();
        DefaultMessageListenerContainer container = container(options(), queue, inbox);
        container.setConcurrency("4-4");
        start(container);
        sendAll(queue, numbers(500));
        assertSameTexts(inbox.takeExactly(500), numbers(500));
    }

    @Case
    public void anUncachedContainerKeepsOrder() throws Exception {
        Queue queue = newQueue();
        sendAll(queue, numbers(30));
        Inbox inbox = new Inbox();
        DefaultMessageListenerContainer container = container(options(), queue, inbox);
        container.setCacheLevel(DefaultMessageListenerContainer.CACHE_NONE);
        start(container);
        assertThat(inbox.takeExactly(30)).isEqualTo(numbers(30));
    }

    @Case
    public void aCachedTransactedContainerDeadLettersOnlyThePoison() throws Exception {
        deadLettersOnlyThePoison(container -> container.setSessionTransacted(true));
    }

    @Case
    public void anUncachedTransactedContainerDeadLettersOnlyThePoison() throws Exception {
        deadLettersOnlyThePoison(container -> {
            container.setTransactionManager(new JmsTransactionManager(container.getConnectionFactory()));
            container.setCacheLevel(DefaultMessageListenerContainer.CACHE_NONE);
        });
    }

    private void deadLettersOnlyThePoison(Consumer<DefaultMessageListenerContainer> transact) throws Exception {
        Queue orders = newQueue();
        Queue receipts = newQueue();
        Message poison = send(orders, "poison");
        sendAll(orders, numbers(10));
        AtomicInteger failures = new AtomicInteger();
        SessionAwareMessageListener<TextMessage> listener = (order, session) -> {
            send(session, receipts, List.of(order.getText()));
            if (order.getText().equals("poison")) {
                throw new IllegalStateException("failure " + failures.incrementAndGet() + " on purpose");
            }
        };
        DefaultMessageListenerContainer container = container(options(), orders, listener);
        transact.accept(container);
        start(container);
        expectInAnyOrder(consumer(receipts), numbers(10));
        expect(deadLettersOf(poison), "poison");
        assertThat(failures).hasValue(7);
    }

    @Case
    public void aDurableContainerRecoversFromACrashByItself() throws Exception {
        broker.dedicate();
        Topic topic = newTopic();
        Inbox inbox = new Inbox();
        DefaultMessageListenerContainer container = container(options(), topic, inbox);
        container.setClientId("shop");
        container.setDurableSubscriptionName("name");
        container.setRecoveryInterval(100);
        start(container);
        await("the container subscribes", container::isRegisteredWithDestination);
        crashAndRestart();
        sendAll(topic, numbers(20));
        assertThat(inbox.takeExactly(20)).isEqualTo(numbers(20));
    }
}
