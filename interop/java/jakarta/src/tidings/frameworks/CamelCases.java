package tidings.frameworks;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.Connection;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.camel.CamelContext;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.jms.JmsComponent;
import org.apache.camel.impl.DefaultCamelContext;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** Camel's JMS component. */
public class CamelCases extends JmsSuite {
    private CamelContext camel() {
        CamelContext camel = closing(new DefaultCamelContext());
        camel.addComponent("jms", JmsComponent.jmsComponent(factory(options())));
        return camel;
    }

    @Case
    public void aRecipientListFeedsQueuesFromADurableSubscription() throws Exception {
        Topic topic = newTopic();
        Queue confirmations = newQueue();
        Queue shipments = newQueue();
        String clientId = unique("camel");
        try (Connection connection = connect(options().clientId(clientId))) {
            connection.createSession().createDurableSubscriber(topic, "x");
        }
        sendAll(topic, numbers(20));
        String source = "jms:topic:" + topic.getTopicName() + "?durableSubscriptionName=x&clientId=" + clientId
                + "&transacted=true&lazyCreateTransactionManager=false";
        String recipients = "jms:" + confirmations.getQueueName() + ",jms:queue:" + shipments.getQueueName();
        CamelContext camel = camel();
        RouteBuilder.addRoutes(camel, routes -> routes.from(source).recipientList(routes.constant(recipients)));
        camel.start();
        expect(consumer(confirmations), numbers(20));
        expect(consumer(shipments), numbers(20));
    }

    @Case
    public void requestsGetTheirRepliesOnTemporaryAndSharedQueues() throws Exception {
        String service = "jms:" + unique("service");
        CamelContext camel = camel();
        RouteBuilder.addRoutes(camel, routes -> routes.from(service).transform(routes.body().prepend("re: ")));
        camel.start();
        ProducerTemplate template = camel.createProducerTemplate();
        for (String replies : List.of("", "&receiveTimeout=50&replyTo=" + unique("replies"))) {
            for (String text : numbers(3)) {
                assertThat(template.requestBody(service + "?requestTimeout=" + PATIENCE + replies, text))
                        .isEqualTo("re: " + text);
            }
        }
    }
}
