package stomp

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

// maxTransactions bounds the open transactions of a connection.
const maxTransactions = 1024

// An idSource makes message ids in the form that ActiveMQ's clients can parse:
// connection, session, producer and sequence.
type idSource struct {
	connection string
	sequence   uint64
}

func newIDSource() idSource { return idSource{connection: "ID:" + rand.Text()} }

func (i *idSource) next() string {
	i.sequence++
	id := append(append(make([]byte, 0, 64), i.connection...), ":1:1:"...)
	return string(strconv.AppendUint(id, i.sequence, 10))
}

func (s *session) send(o *options, receipt string) error {
	tx, err := s.transaction(o)
	if err != nil {
		return err
	}
	c := message.Content{ID: s.ids.next(), Timestamp: time.Now().UnixMilli(), Properties: s.properties[:0]}
	if err := s.readContent(o, &c); err != nil {
		return err
	}
	m, err := message.New(&c, message.AMQP)
	if err != nil {
		return err
	}
	clear(c.Properties)
	s.properties = c.Properties
	if err := s.conn.Send(m, engine.Origin{}, tx); err != nil {
		return err
	}
	s.reply(reply{receipt: receipt, messageID: c.ID})
	return nil
}

func (s *session) readContent(o *options, c *message.Content) (err error) {
	o.require("destination")
	routingType := o.routingType("destination-type")
	if o.err != nil {
		return o.err
	}
	if err := readHeaders(o.Frame, c); err != nil {
		return err
	}
	if c.Body, err = readBody(o.Frame); err != nil {
		return fmt.Errorf("body: %w", err)
	}
	if replyTo := o.text("reply-to"); replyTo != "" {
		if c.ReplyTo, err = s.parseDestination(replyTo, ""); err != nil {
			return err
		}
	}
	c.Destination, err = s.parseDestination(o.text("destination"), routingType)
	return err
}

// transaction returns the transaction that a frame names, or nil if it names none.
func (s *session) transaction(o *options) (*engine.Tx, error) {
	name := o.text("transaction")
	tx := s.transactions[name]
	if tx == nil && name != "" {
		return nil, fmt.Errorf("transaction %.40q is not open; send BEGIN first", name)
	}
	return tx, nil
}

// transact obeys a BEGIN, a COMMIT or an ABORT.
func (s *session) transact(o *options, receipt string) (err error) {
	o.require("transaction")
	name := o.name("transaction")
	switch {
	case o.err != nil:
		err = o.err
	case o.Command == "BEGIN":
		err = s.beginTransaction(name)
	default:
		err = s.endTransaction(o, name)
	}
	if err == nil {
		s.reply(reply{receipt: receipt})
	}
	return err
}

func (s *session) beginTransaction(name string) error {
	switch {
	case s.transactions[name] != nil:
		return fmt.Errorf("transaction %.40q is open already", name)
	case len(s.transactions) == maxTransactions:
		return fmt.Errorf("the connection has its limit of %d open transactions; commit or abort some", maxTransactions)
	case s.transactions == nil:
		s.transactions = map[string]*engine.Tx{}
	}
	s.transactions[name] = s.conn.Begin(engine.TxOptions{})
	return nil
}

func (s *session) endTransaction(o *options, name string) error {
	tx, err := s.transaction(o)
	if err != nil {
		return err
	}
	delete(s.transactions, name)
	if o.Command == "COMMIT" {
		return tx.Commit()
	}
	tx.Rollback()
	return nil
}
