package openwire

import (
	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
)

// The client redelivers by itself after a rollback, so the messages stay with it.
var transactionOptions = engine.TxOptions{KeepOnRollback: true}

// A transaction is this connection's part in a local transaction or an XA branch.
type transaction struct {
	tx *engine.Tx
	// taken counts, for each consumer, the deliveries acknowledged in the transaction.
	taken map[*consumer]int
	// replay is nil unless the transaction may have begun on an earlier socket.
	replay *replay
}

// A replay gathers the evidence that a transaction lost acknowledgements.
//
// After a reconnect the client repeats a transaction's sends but not its
// acknowledgements. It then refuses to commit, unless the socket breaks just after
// that check. Such a commit would store the sends and leave their causes on the
// queue. It shows as a hole in the command ids of a session that consumes.
type replay struct {
	// nextCommand is the id that the next command has if none is missing.
	nextCommand int32
	consumes    bool
}

func (t *transaction) noteSend(c *connection, session int64) {
	if r := t.replay; r != nil {
		r.nextCommand++
		r.consumes = r.consumes || (c.groups[session] != nil && len(c.groups[session].consumers) > 0)
	}
}

// checkReplay is called with the command that follows the transaction's work.
func (t *transaction) checkReplay(closing wire.Header) {
	if r := t.replay; r != nil && r.consumes && len(t.taken) == 0 && closing.CommandID != r.nextCommand {
		t.tx.Doom(engine.Refuse(engine.ErrRolledBack, "a reconnect may have lost its acknowledgements; do its work again"))
	}
	t.replay = nil
}

func (c *connection) transaction(id wire.ID) (*transaction, error) {
	if t := c.transactions[id]; t != nil {
		return t, nil
	}
	return nil, engine.Refuse(engine.ErrRolledBack, "the transaction is not open on this connection; do its work again")
}

func (c *connection) stepTransaction(info *wire.TransactionInfo) {
	var err error
	if info.Transaction.Type == wire.TypeLocalTransaction {
		err = c.stepLocal(info)
	} else if err = c.stepXA(info); err != nil {
		err = xaError{err}
	}
	if err != nil {
		c.refuse(info.Header, err)
	}
}

func (c *connection) stepLocal(info *wire.TransactionInfo) error {
	id := info.Transaction
	switch info.Step {
	case wire.Begin:
		return c.begin(info)
	case wire.CommitOnePhase:
		c.replaying = false
		t, err := c.transaction(id)
		if err != nil {
			return err
		}
		t.checkReplay(info.Header)
		err = t.tx.Commit()
		c.forget(id, err == nil)
		if err != nil {
			return err
		}
	case wire.Rollback:
		if t := c.transactions[id]; t != nil {
			t.tx.Rollback()
		}
		c.forget(id, false)
	default:
		return engine.Refuse(engine.ErrIllegalState, "a local transaction has no step %d", info.Step)
	}
	c.answer(info.Header)
	return nil
}

func (c *connection) stepXA(info *wire.TransactionInfo) error {
	xid := xidOf(info.Transaction)
	switch info.Step {
	case wire.Begin:
		if err := c.socket.Visitor().CheckAnnounced(); err != nil {
			return err
		}
		return c.begin(info)
	case wire.End:
		c.endXA(info)
		return nil
	case wire.Prepare:
		return c.prepareXA(info)
	case wire.CommitOnePhase, wire.CommitTwoPhase:
		return c.completeXA(info, c.conn.CommitXA(xid, info.Step == wire.CommitOnePhase))
	case wire.Rollback, wire.Forget:
		return c.completeXA(info, c.conn.RollbackXA(xid))
	case wire.Recover:
		c.recoverXA(info.Header)
		return nil
	default:
		return engine.Refuse(engine.ErrIllegalState, "an XA transaction has no step %d", info.Step)
	}
}

func xidOf(id wire.ID) engine.XID {
	return engine.XID{Format: int32(id.Value), Global: id.Name, Branch: id.Branch}
}

func (c *connection) begin(info *wire.TransactionInfo) error {
	c.sweepTransactions()
	if t := c.transactions[info.Transaction]; t != nil && !c.forgetIfEnded(info.Transaction, t) {
		c.answer(info.Header)
		return nil
	}
	err := checkOpen(len(c.transactions), maxTransactions, "transactions")
	if err != nil {
		return err
	}
	t, local := &transaction{}, info.Transaction.Type == wire.TypeLocalTransaction
	if local {
		t.tx = c.conn.Begin(transactionOptions)
	} else if t.tx, err = c.conn.BeginXA(xidOf(info.Transaction), transactionOptions); err != nil {
		return err
	}
	if c.replaying {
		// A branch is tied to no session, so any consumer may have had a part in it.
		t.replay = &replay{nextCommand: info.CommandID + 1, consumes: !local && c.hasConsumers()}
	}
	c.transactions[info.Transaction] = t
	c.answer(info.Header)
	return nil
}

func (c *connection) endXA(info *wire.TransactionInfo) {
	if t := c.transactions[info.Transaction]; t != nil {
		t.checkReplay(info.Header)
	}
	c.answer(info.Header)
}

func (c *connection) prepareXA(info *wire.TransactionInfo) error {
	readOnly, err := c.conn.PrepareXA(xidOf(info.Transaction))
	if err != nil {
		return err
	}
	response := &wire.Response{Kind: wire.TypeIntegerResponse, CorrelationID: info.CommandID, Result: xaOK}
	if readOnly {
		response.Result = xaReadOnly
		c.forget(info.Transaction, true)
	}
	c.answerWith(response)
	return nil
}

func (c *connection) recoverXA(request wire.Header) {
	response := &wire.Response{Kind: wire.TypeDataArrayResponse, CorrelationID: request.CommandID}
	for _, x := range c.conn.RecoverXA() {
		response.Transactions = append(response.Transactions,
			wire.ID{Type: wire.TypeXATransaction, Value: int64(x.Format), Name: x.Global, Branch: x.Branch})
	}
	c.answerWith(response)
}

// completeXA follows a commit or rollback that had the given result.
func (c *connection) completeXA(info *wire.TransactionInfo, result error) error {
	if t := c.transactions[info.Transaction]; t != nil {
		c.forgetIfEnded(info.Transaction, t)
	}
	if result == nil {
		c.answer(info.Header)
	}
	return result
}

// sweepTransactions forgets the branches that other connections have completed.
// It waits for their number to double, so it costs each begin a constant time.
func (c *connection) sweepTransactions() {
	if len(c.transactions) <= c.sweepAt {
		return
	}
	for id, t := range c.transactions {
		c.forgetIfEnded(id, t)
	}
	c.sweepAt = 2*len(c.transactions) + 16
}

func (c *connection) forgetIfEnded(id wire.ID, t *transaction) bool {
	ended, committed := t.tx.Ended()
	if ended {
		c.forget(id, committed)
	}
	return ended
}

func (c *connection) forget(id wire.ID, committed bool) {
	if t := c.transactions[id]; t != nil && committed {
		for k, count := range t.taken {
			k.held.dropTaken(t, count)
		}
	}
	delete(c.transactions, id)
}
