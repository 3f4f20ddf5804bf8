package tidings.connecting;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.camel.CamelContext;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** The snippets of docs/connecting.md. Each stands between two empty lines. */
public class ExampleCases extends JmsSuite {
    private final BlockingQueue<String> handled = new LinkedBlockingQueue<>();

    @Case
    public void activeMqClient() throws Exception {
        String address = broker.address("openwire");

        ConnectionFactory factory = new ActiveMQConnectionFactory("failover:(tcp://" + address + ")");
        try (Connection connection = factory.createConnection()) {
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Queue orders = session.createQueue("orders");
            session.createProducer(orders).send(session.createTextMessage("order 42"));
            MessageConsumer consumer = session.createConsumer(orders);
            handle(((TextMessage) consumer.receive()).getText());
        }

        expectHandled();
    }

    @Case
    public void qpidJms() throws Exception {
        String address = broker.address("amqp");

        ConnectionFactory factory = new JmsConnectionFactory("failover:(amqp://" + address + ")");
        try (JMSContext context = factory.createContext()) {
            Topic orders = context.createTopic("shop.orders");
            JMSConsumer consumer = context.createSharedDurableConsumer(orders, "billing");
            context.createProducer().send(orders, "order 42");
            handle(consumer.receiveBody(String.class));
        }

        expectHandled();
    }

    @Case
    public void spring() throws Exception {
        ConnectionFactory factory = factory(options());
        SessionAwareMessageListener<TextMessage> listener = (message, session) -> handle(message.getText());

        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory);
        container.setDestinationName("shop.payments");
        container.setSubscriptionName("receipts");
        container.setSubscriptionDurable(true);
        container.setSubscriptionShared(true);
        container.setSessionTransacted(true);
        container.setConcurrency("4");
        container.setMessageListener(listener);
        container.afterPropertiesSet();
        container.start();

        closing(container::shutdown);
        await("the container subscribes", container::isRegisteredWithDestination);
        send(topic("shop.payments"), "order 42");
        expectHandled();
    }

    @Case
    public void camel() throws Exception {
        ConnectionFactory factory = factory(options());
        session().createSharedDurableConsumer(topic("ep.orders"), "emails").close();
        send(topic("ep.orders"), "order 42");

        CamelContext camel = new DefaultCamelContext();
        camel.addComponent("jms", JmsComponent.jmsComponentTransacted(factory));
        RouteBuilder.addRoutes(camel, routes -> routes
                .from("jms:topic:ep.orders?subscriptionName=emails&subscriptionDurable=true&subscriptionShared=true")
                .process(exchange -> handle(exchange.getMessage().getBody(String.class))));
        camel.start();

        closing(camel);
        expectHandled();
    }

    private void handle(String order) {
        handled.add(order);
    }

    private void expectHandled() throws InterruptedException {
        assertThat(handled.poll(PATIENCE, TimeUnit.MILLISECONDS)).isEqualTo("order 42");
    }
}
