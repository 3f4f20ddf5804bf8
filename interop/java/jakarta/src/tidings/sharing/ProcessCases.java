package tidings.sharing;

import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import tidings.runner.Case;
import tidings.support.JmsSuite;

/** A plain JMS client runs a correlated process through message properties. */
public class ProcessCases extends JmsSuite {
    private static void step(Session session, MessageConsumer steps, MessageProducer out) throws JMSException {
        Message step = steps.receive(PATIENCE);
        String state = step.getStringProperty("tidingsState") + text(step);
        Message control = session.createMessage();
        control.setStringProperty("tidingsInstance", step.getStringProperty("tidingsInstance"));
        control.setStringProperty("tidingsState", state);
        if (step.getStringProperty("tidingsEvent").equals("start")) {
            control.setStringProperty("tidingsSubscribe", "GROUPID = " + step.getIntProperty("GROUPID"));
        }
        if (state.length() == 3) {
            control.setBooleanProperty("tidingsEnd", true);
            out.send(session.createQueue("done"), session.createTextMessage(state));
        }
        out.send(session.createQueue("Process.orders"), control);
        session.commit();
    }

    private void work(int count) throws JMSException {
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer steps = session.createConsumer(session.createQueue("Subscription.orders"));
        MessageProducer out = session.createProducer(null);
        for (int i = 0; i < count; i++) {
            step(session, steps, out);
        }
        disconnect(session);
    }

    @Case
    public void eachGroupHasOneInstanceThatOutlivesWorkerAndBroker() throws Exception {
        broker.dedicate("subscriptions: {orders: {topic: /my/orders, suppressible: true, correlate: GROUPID}}");
        for (String text : List.of("a", "x", "b", "y", "c", "z")) {
            send(topic("/my/orders"), text,
                    message -> message.setIntProperty("GROUPID", text.charAt(0) < 'x' ? 101 : 102));
        }
        work(3);
        crashAndRestart();
        work(3);
        expectInAnyOrder(consumer(queue("done")), List.of("abc", "xyz"));
    }

    @Case
    public void anXPathSelectorPicksByBody() throws Exception {
        var queue = newQueue();
        send(queue, "<order region='US'/>", "<order region='EU'/>");
        Session session = flavour.equals("qpid")
                ? session(options().with("jms.validateSelector=false"), Session.AUTO_ACKNOWLEDGE) : session();
        expect(session.createConsumer(queue, "XPATH '/order[@region=\"EU\"]'"), "<order region='EU'/>");
    }
}
