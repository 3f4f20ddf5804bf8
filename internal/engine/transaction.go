package engine

import (
	"cmp"
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
)

// maxUnstagedBytes is how much of its sends a transaction keeps in memory. Past
// it they are routed and written ahead, and the commit merely activates them.
const maxUnstagedBytes = 1 << 20

// TxOptions adapt a transaction to a protocol.
type TxOptions struct {
	// KeepOnRollback leaves accepted messages unsettled with their consumer after a
	// rollback, for a client that redelivers by itself. Otherwise they fail.
	KeepOnRollback bool
}

// A Tx is a set of sends and acknowledgements that one record makes take effect.
type Tx struct {
	engine  *Engine
	options TxOptions
	// conns are the connections that take part. Losing any ends unprepared work.
	conns []*Conn

	sends []txSend
	// sends before staged have postings; unstagedBytes is the size of the rest.
	staged, unstagedBytes int
	accepts               []txAccept
	controls              []control
	marks                 []send

	phase  phase
	doomed error
	// xid is set for an XA branch, and pins is the journal queue that keeps the
	// bodies of a prepared one.
	xid  *XID
	user string
	pins journal.QueueID
}

type phase uint8

const (
	open phase = iota
	prepared
	committed
	rolledBack
)

type txSend struct {
	send
	posting posting
}

type txAccept struct {
	flight
	tag uint64
}

// Begin starts a local transaction.
func (c *Conn) Begin(o TxOptions) *Tx {
	tx := &Tx{engine: c.engine, options: o, user: c.client.User}
	tx.doomed = c.enter()
	defer c.engine.unlock()
	tx.join(c)
	return tx
}

func (t *Tx) join(c *Conn) {
	if !c.transactions[t] {
		c.transactions[t] = true
		t.conns = append(t.conns, c)
	}
}

// takesWork reports whether more work can join the transaction.
func (t *Tx) takesWork() bool {
	if limit := t.engine.settings.Limits.TransactionMessages; t.phase == open && len(t.sends)+len(t.accepts)+len(t.controls) >= limit {
		t.doom(Refuse(ErrLimit, "the transaction has its limit of %d messages; "+
			"commit more often or raise limits.transaction-messages", limit))
	}
	return t.phase == open && t.doomed == nil
}

// refusal says why work cannot join. A prepared branch ignores work, which can
// only be a reconnecting client's replay.
func (t *Tx) refusal() error {
	if t.doomed != nil {
		// Work that comes after the cause is not itself at fault.
		return Refuse(ErrRolledBack, "the transaction can only roll back: %v", t.doomed)
	}
	if t.phase == prepared {
		return nil
	}
	return Refuse(ErrIllegalState, "the transaction has ended")
}

func (t *Tx) add(s send) error {
	if !t.takesWork() {
		return t.refusal()
	}
	t.sends = append(t.sends, txSend{send: s})
	if t.unstagedBytes += len(s.message.Data); t.unstagedBytes <= maxUnstagedBytes {
		return nil
	}
	err := t.stage(false)
	if err != nil && t.staged < len(t.sends)-1 {
		// An earlier send is at fault, and this one must not take the blame.
		t.doom(err)
		return t.refusal()
	}
	return err
}

// stageEarlier numbers the sends so far, so that they stay ahead of one that is
// about to be written.
func (t *Tx) stageEarlier() error {
	if t.phase != open || t.doomed != nil {
		return ErrIllegalState
	}
	err := t.stage(false)
	t.doom(err)
	return err
}

// stage routes and stores the sends that are still in memory.
func (t *Tx) stage(keepMessages bool) error {
	var targets []target
	for ; t.staged < len(t.sends); t.staged++ {
		s := &t.sends[t.staged]
		p, err := t.engine.stage(s.send)
		if err != nil {
			return err
		}
		for _, t := range p.targets {
			if t.queue.reroute != nil {
				t.queue.straggle(p.id(), nil) // The reroute may end before the transaction.
			}
		}
		if targets == nil {
			targets = make([]target, 0, min(len(p.targets)*(len(t.sends)-t.staged), 1024))
		}
		start := len(targets)
		targets = append(targets, p.targets...)
		p.targets = slices.Clip(targets[start:])
		if !keepMessages {
			p.message = nil
		}
		s.posting, s.message = p, nil
	}
	t.unstagedBytes = 0
	return nil
}

func (t *Tx) accept(k *Consumer, tag uint64) {
	if t.phase != open {
		return
	}
	t.takesWork()
	f, ok := k.withdraw(tag)
	switch {
	case ok:
		f.counted = false
		t.accepts = append(t.accepts, txAccept{f, tag})
		if f.step != nil && t.xid != nil {
			t.doom(Refuse(ErrIllegalState, "a step of %s needs a local transaction, not XA", f.queue))
		}
	case k.closed:
		// The message has gone to another consumer, so this one's work must not stand.
		t.doom(Refuse(ErrIllegalState, "a message was acknowledged after its consumer closed"))
	}
}

// Doom makes the transaction's commit fail.
func (t *Tx) Doom(cause error) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.doom(cause)
}

func (t *Tx) doom(cause error) {
	if t.phase == open {
		t.doomed = cmp.Or(t.doomed, cause)
	}
}

// KeepOnRollback sets the option of that name late, for a client that asks with its commit.
func (t *Tx) KeepOnRollback() {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.options.KeepOnRollback = true
}

// Mark has the commit recorded under an origin, for [Conn.Committed].
func (t *Tx) Mark(o Origin) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if t.phase == open {
		t.marks = append(t.marks, send{origin: o, sender: t.conns[0]})
	}
}

// Ended reports whether the transaction is over, and if so whether it committed.
func (t *Tx) Ended() (ended, didCommit bool) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	return t.phase >= committed, t.phase == committed
}

// Commit ends a local transaction. It is durable once the connection is next
// confirmed. If it fails, the transaction is rolled back.
func (t *Tx) Commit() error {
	c := t.conns[0]
	if c.engine.bus != nil {
		t.awaitChannels()
	}
	return c.change(func() error {
		if err := t.seal(); err != nil {
			return err
		}
		t.apply()
		return nil
	})
}

// seal does all that can fail in a commit, and rolls back if any of it does.
func (t *Tx) seal() error {
	if t.phase != open {
		return Refuse(ErrRolledBack, "the transaction has already ended")
	}
	if t.doomed == nil {
		t.doomed = t.checkControls()
	}
	if t.doomed == nil {
		t.doomed = t.stage(true)
	}
	if t.doomed != nil {
		t.rollBack()
		return Refuse(ErrRolledBack, "the transaction was rolled back: %v", t.doomed)
	}
	return nil
}

func (t *Tx) apply() {
	e := t.engine
	for _, c := range t.controls {
		c.apply()
	}
	for _, a := range t.accepts {
		a.finish(Acknowledged)
	}
	for _, s := range t.sends {
		// Another transaction may have committed the same key since this was sent.
		if s.key != "" && e.hasKey(s.key) {
			e.dropped++
			e.unstage(s.posting)
			continue
		}
		e.remember(s.send)
		e.activate(s.posting)
	}
	for _, mark := range t.marks {
		e.remember(mark)
		e.recordProducers() // Even if the transaction has nothing else to record.
	}
	t.end(committed)
}

// Rollback ends a local transaction without effect.
func (t *Tx) Rollback() {
	t.engine.lock()
	defer t.engine.unlock()
	if t.phase == open {
		t.rollBack()
		t.conns[0].commitSettled()
	}
}

func (t *Tx) rollBack() {
	for _, a := range t.accepts {
		if k := a.consumer(); t.options.KeepOnRollback && k != nil && !k.closed {
			k.flights.put(a.tag, a.flight)
		} else {
			a.fail(0)
		}
	}
	t.drop()
}

// abort ends the unprepared work of a connection that is closing.
func (t *Tx) abort(how Ending) {
	for _, a := range t.accepts {
		if how == Lost {
			if k := a.consumer(); k != nil {
				k.interrupted = true
			}
			a.lose(len(t.accepts) == 1)
		} else {
			a.fail(0)
		}
	}
	t.drop()
}

func (t *Tx) drop() {
	for _, s := range t.sends[:t.staged] {
		t.engine.unstage(s.posting)
	}
	t.end(rolledBack)
}

func (t *Tx) end(outcome phase) {
	t.leaveConns()
	if t.xid != nil {
		t.engine.endBranch(t)
	}
	t.phase = outcome
	t.sends, t.accepts, t.controls, t.marks, t.staged = nil, nil, nil, nil, 0
}

func (t *Tx) leaveConns() {
	for _, c := range t.conns {
		delete(c.transactions, t)
	}
}
