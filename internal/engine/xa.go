package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/pack"
)

// An XID names a branch of a distributed transaction.
type XID struct {
	Format         int32
	Global, Branch string
}

func (x XID) String() string { return fmt.Sprintf("%d:%x:%x", x.Format, x.Global, x.Branch) }

// committedKey is the duplicate key under which a branch's commit is remembered.
func (x XID) committedKey() string { return "xa\x00" + x.String() }

// BeginXA starts a branch, or joins it from this connection.
func (c *Conn) BeginXA(x XID, o TxOptions) (tx *Tx, err error) {
	err = c.change(func() error {
		e := c.engine
		if e.branches[x] == nil {
			e.branches[x] = &Tx{engine: e, options: o, xid: &x, user: c.client.User}
		}
		if tx, err = c.branch(x); err == nil && tx.phase == open {
			tx.join(c)
		}
		return err
	})
	return tx, err
}

func (c *Conn) branch(x XID) (*Tx, error) {
	tx := c.engine.branches[x]
	if tx == nil || !c.mayDecide(tx) {
		return nil, Refuse(ErrUnknownXID, "there is no transaction branch %s", x)
	}
	return tx, nil
}

func (c *Conn) mayDecide(tx *Tx) bool {
	return tx.user == c.client.User || c.client.permit(ActionManage, queueNamed(">")) == nil
}

// PrepareXA promises that a branch can commit. A branch that did nothing is
// read-only, and ends here.
func (c *Conn) PrepareXA(x XID) (readOnly bool, err error) {
	err = c.change(func() error {
		tx, err := c.branch(x)
		if err != nil || tx.phase == prepared {
			c.awaitOthers()
			return err
		}
		if err := tx.seal(); err != nil {
			return err
		}
		if readOnly = len(tx.sends)+len(tx.accepts) == 0; readOnly {
			tx.end(committed)
			return nil
		}
		tx.phase, tx.pins = prepared, c.engine.newQueueID()
		tx.leaveConns()
		tx.save()
		return nil
	})
	return readOnly, err
}

// CommitXA commits a branch.
func (c *Conn) CommitXA(x XID, onePhase bool) error {
	return c.change(func() error {
		e := c.engine
		tx, err := c.branch(x)
		switch {
		case err != nil && c.client.Failover && e.hasKey(x.committedKey()):
			// The client never had the answer, and repeats the request.
			c.awaitOthers()
			return nil
		case err != nil:
			return err
		case tx.phase == open && !onePhase:
			return Refuse(ErrBranchState, "transaction branch %s is not prepared", x)
		case tx.phase == open:
			if err := tx.seal(); err != nil {
				return err
			}
		case c.client.Failover:
			e.rememberKey(x.committedKey(), e.now+e.settings.DuplicateWindow.Milliseconds())
		}
		tx.apply()
		return nil
	})
}

// RollbackXA ends a branch without effect.
func (c *Conn) RollbackXA(x XID) error {
	return c.change(func() error {
		tx, err := c.branch(x)
		if err == nil {
			tx.rollBack()
		}
		return err
	})
}

// RecoverXA lists the prepared branches.
func (c *Conn) RecoverXA() []XID {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	var xids []XID
	for x, tx := range e.branches {
		if tx.phase == prepared && c.mayDecide(tx) {
			xids = append(xids, x)
		}
	}
	slices.SortFunc(xids, func(a, b XID) int { return cmp.Compare(a.String(), b.String()) })
	return xids
}

func (e *Engine) endBranch(tx *Tx) {
	delete(e.branches, *tx.xid)
	if tx.phase == prepared {
		e.record.DropQueue(tx.pins)
		e.record.Delete(branchesTable, queueKey(tx.pins))
	}
}

// save records the durable part of a prepared branch, and pins its bodies.
func (t *Tx) save() {
	e := t.engine
	w := pack.Writer(nil).Int(int64(t.xid.Format)).String(t.xid.Global).String(t.xid.Branch).String(t.user)
	for _, a := range t.accepts {
		if a.is(durable) {
			w = w.Bool(true).Uint(uint64(a.queue.id)).Uint(uint64(a.id()))
		}
	}
	w = w.Bool(false)
	for _, s := range t.sends {
		p := s.posting
		targets := slices.DeleteFunc(slices.Clone(p.targets), func(t target) bool { return !t.queue.durable })
		if !p.persistent || len(targets) == 0 {
			continue
		}
		e.record.Enqueue(t.pins, placement{entry: p.entry, due: p.due}.stored())
		w = w.Uint(uint64(p.id())).String(s.origin.Producer).Uint(s.origin.Sequence).String(s.key).Uint(uint64(len(targets)))
		for _, t := range targets {
			w = w.Uint(uint64(t.queue.id)).Uint(t.group)
		}
	}
	e.record.Set(branchesTable, queueKey(t.pins), w)
	e.saveLastQueueID()
}

// A heldKey names a message that a prepared branch has acknowledged.
type heldKey struct {
	queue journal.QueueID
	id    journal.ID
}

// restoreBranch reads what save wrote. It notes the branch's acknowledgements in
// held, so that their queues keep those messages back.
func (e *Engine) restoreBranch(pins journal.QueueID, r *pack.Reader, queues map[journal.QueueID]*queue, held map[heldKey]*Tx) {
	x := XID{int32(r.Int()), r.String(), r.String()}
	tx := &Tx{engine: e, xid: &x, user: r.String(), phase: prepared, pins: pins}
	e.branches[x] = tx
	for r.Bool() {
		held[heldKey{journal.QueueID(r.Uint()), journal.ID(r.Uint())}] = tx
	}
	pinned := map[journal.ID]placement{}
	for stored := range e.journal.Entries(pins) {
		pinned[stored.ID] = restoredPlacement(stored)
	}
	sender := &Conn{engine: e, client: Client{User: tx.user}, closed: true}
	for r.Len() > 0 {
		pin, found := pinned[journal.ID(r.Uint())]
		pin.state &^= durable
		s := txSend{
			send{origin: Origin{r.String(), r.Uint()}, key: r.String(), sender: sender},
			posting{entry: pin.entry, persistent: true, due: pin.due},
		}
		for n := r.Uint(); n > 0 && r.Err() == nil; n-- {
			if t := (target{queues[journal.QueueID(r.Uint())], r.Uint()}); t.queue != nil {
				s.posting.targets = append(s.posting.targets, t)
			}
		}
		if found {
			e.journal.Hold(pin.id())
			tx.sends = append(tx.sends, s)
		}
	}
	tx.staged = len(tx.sends)
}
