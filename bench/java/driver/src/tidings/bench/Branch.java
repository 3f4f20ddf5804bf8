package tidings.bench;

import java.nio.ByteBuffer;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** An XA transaction, run as a transaction manager with a second resource would, less that manager's own log. */
record Branch(XAResource resource, long number, long sent) implements Xid {
    static Branch start(XAResource resource, long number, long sent) throws XAException {
        Branch branch = new Branch(resource, number, sent);
        resource.start(branch, XAResource.TMNOFLAGS);
        return branch;
    }

    void commitInTwoPhases() throws XAException {
        resource.end(this, XAResource.TMSUCCESS);
        resource.prepare(this);
        resource.commit(this, false);
    }

    @Override
    public int getFormatId() {
        return 1;
    }

    @Override
    public byte[] getGlobalTransactionId() {
        return ByteBuffer.allocate(2 * Long.BYTES).putLong(number).putLong(sent).array();
    }

    @Override
    public byte[] getBranchQualifier() {
        return new byte[] {1};
    }
}
