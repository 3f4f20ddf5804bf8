package tidings.bus;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.XASession;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import tidings.runner.Case;
import tidings.support.Flavour;
import tidings.support.JmsSuite;

/** Clients that were given one node's address carry on without that node. */
public class TakeoverCases extends JmsSuite {
    private static final long REST = 20;

    private final AtomicInteger confirmed = new AtomicInteger();
    private volatile boolean publishing = true;

    @Case
    public void nothingIsLostOrDoubledInACrashAndARollingRestart() throws Exception {
        broker.dedicateBus();
        Session direct = session(options().failover().clientId("direct"), AUTO_ACKNOWLEDGE);
        Topic topic = direct.createTopic("events");
        direct.createDurableSubscriber(topic, "absent").close();
        MessageConsumer present = direct.createDurableSubscriber(topic, "present");
        String standby = broker.standbyAddress(Flavour.named(flavour).listener());
        MessageConsumer relayed = session(options().failover().via(standby).clientId("relayed"), AUTO_ACKNOWLEDGE)
                .createDurableSubscriber(topic, "present");
        Future<?> publisher = publish(topic);
        awaitMoreConfirmations();

        broker.kill();
        awaitMoreConfirmations();
        broker.start();
        broker.restartInTurn();
        awaitMoreConfirmations();
        publishing = false;
        publisher.get();

        List<String> sent = numbers(confirmed.get());
        expect(direct.createDurableSubscriber(topic, "absent"), sent);
        expect(present, sent);
        expect(relayed, sent);
    }

    @Case(except = "qpid")
    public void aPreparedBranchIsRecoveredFromAnotherNode() throws Exception {
        broker.dedicateBus();
        XASession session = xaSession(options().failover());
        Queue queue = session.createQueue("receipts");
        XAResource resource = session.getXAResource();
        Xid xid = newXid();
        resource.start(xid, XAResource.TMNOFLAGS);
        send(session, queue, List.of("receipt"));
        resource.end(xid, XAResource.TMSUCCESS);
        resource.prepare(xid);

        String standby = broker.standbyAddress("openwire");
        broker.kill();
        XAResource recovering = xaSession(options().failover().via(standby)).getXAResource();
        assertThat(recovering.recover(XAResource.TMSTARTRSCAN)).containsExactly(xid);
        assertThat(recovering.isSameRM(resource)).isTrue();
        MessageConsumer consumer = session(options().via(standby), AUTO_ACKNOWLEDGE).createConsumer(queue);
        expectNothing(consumer);
        resource.commit(xid, false);
        expect(consumer, "receipt");
    }

    private Future<?> publish(Topic topic) throws JMSException {
        Session session = session(options().failover(), AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(topic);
        return background(() -> {
            while (publishing) {
                producer.send(session.createTextMessage(confirmed.toString()));
                confirmed.incrementAndGet();
                Thread.sleep(REST);
            }
            return null;
        });
    }

    private void awaitMoreConfirmations() throws Exception {
        int goal = confirmed.get() + 5;
        await("sends are confirmed", () -> confirmed.get() >= goal);
    }
}
