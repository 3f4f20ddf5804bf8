package tidings.qpid;

import jakarta.jms.Topic;
import org.apache.camel.CamelContext;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import tidings.runner.Case;
import tidings.support.Inbox;
import tidings.support.JmsSuite;

/** Two instances of a Spring or Camel application on one shared subscription. */
public class ContainerCases extends JmsSuite {
    @Case
    public void springContainersShareADurableSubscription() throws Exception {
        Topic topic = newTopic();
        String name = unique("name");
        Inbox inbox = new Inbox();
        for (int instance = 0; instance < 2; instance++) {
            DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
            container.setConnectionFactory(factory(options()));
            container.setDestination(topic);
            container.setSubscriptionShared(true);
            container.setSubscriptionDurable(true);
            container.setSubscriptionName(name);
            container.setConcurrency("2-2");
            container.setSessionTransacted(true);
            container.setReceiveTimeout(100);
            container.setMessageListener(inbox);
            container.afterPropertiesSet();
            closing(container::shutdown);
            container.start();
            await("the container subscribes", container::isRegisteredWithDestination);
        }
        sendAll(topic, numbers(200));
        assertSameTexts(inbox.takeExactly(200), numbers(200));
    }

    @Case
    public void camelRoutesShareADurableSubscription() throws Exception {
        Topic topic = newTopic();
        String name = unique("name");
        session().createSharedDurableConsumer(topic, name).close();
        String source = "jms:topic:" + topic.getTopicName()
                + "?subscriptionShared=true&durableSubscriptionName=" + name;
        Inbox inbox = new Inbox();
        for (int instance = 0; instance < 2; instance++) {
            CamelContext camel = closing(new DefaultCamelContext());
            camel.addComponent("jms", JmsComponent.jmsComponent(factory(options())));
            RouteBuilder.addRoutes(camel, routes ->
                    routes.from(source).process(exchange -> inbox.add(exchange.getIn().getBody(String.class))));
            camel.start();
        }
        sendAll(topic, numbers(200));
        assertSameTexts(inbox.takeExactly(200), numbers(200));
    }
}
