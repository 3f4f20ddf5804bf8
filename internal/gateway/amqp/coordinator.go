package amqp

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/tidings-mq/tidings/internal/engine"
	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
)

// A transaction is known to the whole connection, so any of its sessions may work in it.
type transaction struct {
	*engine.Tx

	id    []byte
	owner *coordinator
	// accepted is for [wire.KeepAnnotation], which comes only with the discharge.
	accepted []acceptedDelivery
}

type acceptedDelivery struct {
	delivery

	id uint32
}

// unsettle gives the client a second say on what a failed transaction had accepted.
func (t *transaction) unsettle() {
	for _, a := range t.accepted {
		if k := a.consumer; k.endpoint != nil {
			k.session.unsettled[a.id] = a.delivery
			k.unsettled++
		}
	}
}

func (c *connection) transaction(id []byte) (*transaction, error) {
	if t := c.transactions[string(id)]; t != nil {
		return t, nil
	}
	return nil, wire.Errorf(wire.UnknownTransaction, "transaction %x is not open on this connection", id)
}

// A coordinator declares and discharges transactions (AMQP 4.2, 4.3). Those still open
// when its link ends are rolled back.
type coordinator struct {
	connection *connection
	open       map[*transaction]struct{}
	// rolledBack is the condition for a commit that failed. Qpid JMS takes the standard
	// one to mean that the outcome is in doubt, and any other to mean a rollback.
	rolledBack wire.Symbol
}

func newCoordinator(l *link, p, reply *wire.Attach) *coordinator {
	reply.Target.Capabilities = []wire.Symbol{
		wire.LocalTransactions, wire.MultipleTransactions, wire.MultipleSessionsInTransaction, wire.KeepsDeliveries,
	}
	o := &coordinator{l.session.connection, map[*transaction]struct{}{}, wire.TransactionRollback}
	if strings.HasPrefix(p.Name, qpidLink) {
		o.rolledBack = wire.PreconditionFailed
		l.session.suspectSkips()
	}
	return o
}

func (o *coordinator) take(d *wire.Delivery, refusal error) (wire.State, error) {
	if refusal != nil {
		return wire.State{}, refusal
	}
	m, err := o.connection.parse(d)
	if err != nil {
		return wire.State{}, err
	}
	control, err := m.Sections.Control()
	switch {
	case err != nil:
		return wire.State{}, err
	case control.Discharge:
		keep, _ := m.Sections.Annotations.Lookup(wire.KeepAnnotation).Bool()
		return wire.State{Outcome: wire.Accepted}, o.discharge(control, o.connection.annotatedOrigin(m), keep)
	}
	return o.declare()
}

func (o *coordinator) declare() (wire.State, error) {
	c := o.connection
	if len(c.transactions) >= maxTransactions {
		return wire.State{}, wire.Errorf(wire.ResourceLimitExceeded,
			"the connection has %d open transactions; commit or roll back some", maxTransactions)
	}
	c.lastTransaction++
	t := &transaction{Tx: c.engine.Begin(engine.TxOptions{}), id: binary.BigEndian.AppendUint64(nil, c.lastTransaction), owner: o}
	c.transactions[string(t.id)], o.open[t] = t, struct{}{}
	return wire.State{Outcome: wire.Declared, Transaction: t.id}, nil
}

func (o *coordinator) discharge(control wire.Control, mark engine.Origin, keep bool) error {
	t, err := o.connection.transaction(control.Transaction)
	if err != nil {
		return err
	}
	t.forget()
	if control.Fail {
		t.Rollback()
		return nil
	}
	if mark.Producer != "" {
		t.Mark(mark)
	}
	if keep {
		t.KeepOnRollback()
	}
	if err = t.Commit(); errors.Is(err, engine.ErrRolledBack) {
		if keep {
			t.unsettle()
		}
		return wire.Errorf(o.rolledBack, "%v", err)
	}
	return err
}

func (t *transaction) forget() {
	delete(t.owner.connection.transactions, string(t.id))
	delete(t.owner.open, t)
}

func (o *coordinator) stop() {
	for t := range o.open {
		t.forget()
		t.Rollback()
	}
}
