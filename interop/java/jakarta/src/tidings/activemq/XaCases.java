package tidings.activemq;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.XASession;
import java.util.List;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import tidings.runner.Case;
import tidings.runner.Proxy;
import tidings.support.JmsSuite;

/** XA transactions and their recovery. */
public class XaCases extends JmsSuite {
    private static final int SCAN = XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN;

    private final Xid xid = newXid();
    private Queue orders;
    private Queue receipts;

    private XAResource resource() throws JMSException {
        return xaSession(options()).getXAResource();
    }

    /** Takes an order and sends its receipt in the branch, and ends the session's part in it. */
    private XAResource work(XASession session) throws JMSException, XAException {
        orders = newQueue();
        receipts = newQueue();
        send(orders, "order");
        XAResource resource = session.getXAResource();
        resource.start(xid, XAResource.TMNOFLAGS);
        try (MessageConsumer consumer = session.createConsumer(orders)) {
            receive(consumer);
        }
        send(session, receipts, List.of("receipt"));
        resource.end(xid, XAResource.TMSUCCESS);
        return resource;
    }

    private XAResource work() throws JMSException, XAException {
        return work(xaSession(options()));
    }

    private void expectOutcome(List<String> ordersLeft, List<String> receiptsSent) throws JMSException {
        try (MessageConsumer order = session().createConsumer(orders);
                MessageConsumer receipt = session().createConsumer(receipts)) {
            expect(order, ordersLeft);
            expect(receipt, receiptsSent);
        }
    }

    private void expectCommitted() throws JMSException {
        expectOutcome(List.of(), List.of("receipt"));
    }

    private void expectRolledBack() throws JMSException {
        expectOutcome(List.of("order"), List.of());
    }

    private void expectInDoubt() throws JMSException {
        expectOutcome(List.of(), List.of());
    }

    @Case
    public void onePhaseCommit() throws Exception {
        work().commit(xid, true);
        expectCommitted();
    }

    @Case
    public void twoPhaseCommit() throws Exception {
        XAResource resource = work();
        assertThat(resource.prepare(xid)).isEqualTo(XAResource.XA_OK);
        expectInDoubt();
        resource.commit(xid, false);
        expectCommitted();
    }

    @Case
    public void rollbackAfterPrepare() throws Exception {
        XAResource resource = work();
        resource.prepare(xid);
        resource.rollback(xid);
        expectRolledBack();
    }

    @Case
    public void anEmptyBranchIsReadOnly() throws Exception {
        XAResource resource = resource();
        resource.start(xid, XAResource.TMNOFLAGS);
        resource.end(xid, XAResource.TMSUCCESS);
        assertThat(resource.prepare(xid)).isEqualTo(XAResource.XA_RDONLY);
        assertThat(resource.recover(SCAN)).doesNotContain(xid);
    }

    @Case
    public void anUnknownBranchIsRefusedWithItsCode() throws Exception {
        XAResource resource = resource();
        assertThatThrownBy(() -> resource.commit(xid, false)).isInstanceOfSatisfying(XAException.class,
                e -> assertThat(e.errorCode).isEqualTo(XAException.XAER_NOTA));
    }

    @Case
    public void anotherConnectionMayJoinAndCommit() throws Exception {
        XAResource first = work();
        XASession session = xaSession(options());
        XAResource second = session.getXAResource();
        assertThat(second.isSameRM(first)).isTrue();
        second.start(xid, XAResource.TMJOIN);
        send(session, receipts, List.of("joined"));
        second.end(xid, XAResource.TMSUCCESS);
        first.prepare(xid);
        second.commit(xid, false);
        expectOutcome(List.of(), List.of("receipt", "joined"));
    }

    @Case
    public void aLostConnectionRollsBackAnUnpreparedBranch() throws Exception {
        Proxy proxy = proxy();
        work(xaSession(options().via(proxy.address())));
        proxy.cut();
        expectRolledBack();
    }

    @Case
    public void aPreparedBranchOutlivesItsConnection() throws Exception {
        Proxy proxy = proxy();
        work(xaSession(options().via(proxy.address()))).prepare(xid);
        proxy.cut();
        expectInDoubt();
        resource().commit(xid, false);
        expectCommitted();
    }

    private XAResource prepareAndCrash() throws JMSException, XAException {
        broker.dedicate();
        work().prepare(xid);
        crashAndRestart();
        crashAndRestart();
        XAResource resource = resource();
        assertThat(resource.recover(SCAN)).containsExactly(xid);
        expectInDoubt();
        return resource;
    }

    @Case
    public void aRecoveredBranchCommits() throws Exception {
        prepareAndCrash().commit(xid, false);
        crashAndRestart();
        assertThat(resource().recover(SCAN)).isEmpty();
        expectCommitted();
    }

    @Case
    public void aRecoveredBranchRollsBack() throws Exception {
        prepareAndCrash().rollback(xid);
        crashAndRestart();
        assertThat(resource().recover(SCAN)).isEmpty();
        expectRolledBack();
    }

    @Case
    public void replayingAPreparedBranchAppliesItOnce() throws Exception {
        broker.dedicate();
        XAResource resource = work(xaSession(options().failover()));
        resource.prepare(xid);
        crashAndRestart();
        resource.commit(xid, false);
        expectCommitted();
    }
}
