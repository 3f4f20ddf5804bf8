// Package stomp serves STOMP 1.0 to 1.2, with the header conventions of ActiveMQ
// and Artemis, by translating frames to engine calls.
//
// As the protocol demands, any refusal is an ERROR frame that ends the connection.
// Receipts for the frames before it are sent first.
package stomp

import (
	"errors"
	"fmt"
	"io"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/gateway"
	"github.com/tidings-mq/tidings/internal/message"
	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
)

// maxNameBytes bounds the names that a session keeps for a client: those of its
// subscriptions, transactions, receipts and temporary destinations.
const maxNameBytes = 1024

// A session is one client's connection. Its Socket serialises all calls.
type session struct {
	socket *gateway.Socket
	parser wire.Parser
	// conn is nil until the client has logged in.
	conn     *engine.Conn
	clientID string
	// leaving is set by a DISCONNECT or a refusal. Later frames are ignored.
	leaving bool

	names
	ids           idSource
	replies       gateway.Answers[reply]
	transactions  map[string]*engine.Tx
	subscriptions subscriptionTable
	automatic     automaticAcks
	// properties is storage that each SEND reuses.
	properties []message.Property
}

// NewSession returns the STOMP side of a socket.
func NewSession(socket *gateway.Socket) gateway.Session {
	limits := socket.Broker().Limits()
	return &session{
		socket: socket,
		parser: wire.Parser{MaxHeaderBytes: limits.HeaderBytes, MaxBodyBytes: limits.MessageBytes},
	}
}

// Receive obeys the whole frames in data, then asks the engine once to confirm them all.
func (s *session) Receive(data []byte) (used int, err error) {
	for !s.leaving {
		frame, n, err := s.parser.Next(data[used:])
		used += n
		if err != nil {
			s.refuse("", err)
		} else if frame == nil {
			break
		} else if err := s.obey(frame); err != nil {
			s.refuse(frame.Get("receipt"), fmt.Errorf("%.20s: %w", frame.Command, err))
		}
	}
	s.settle()
	s.replies.Request(s.conn)
	if s.leaving {
		used = len(data)
	}
	return used, nil
}

func (s *session) obey(f *wire.Frame) error {
	o := &options{Frame: f}
	receipt := o.name("receipt")
	switch connecting := f.Command == "CONNECT" || f.Command == "STOMP"; {
	case o.err != nil:
		return o.err
	case s.conn == nil && connecting:
		return s.connect(o)
	case s.conn == nil:
		return errors.New("the first frame must be CONNECT")
	}
	if f.Command != "SEND" && f.Command != "ACK" {
		s.settle()
	}
	switch f.Command {
	case "SEND":
		return s.send(o, receipt)
	case "SUBSCRIBE":
		return s.subscribe(o, receipt)
	case "UNSUBSCRIBE":
		return s.unsubscribe(o, receipt)
	case "ACK", "NACK":
		return s.acknowledge(o, receipt)
	case "BEGIN", "COMMIT", "ABORT":
		return s.transact(o, receipt)
	case "DISCONNECT":
		s.leave(reply{receipt: receipt, then: func() { s.socket.End(io.EOF) }})
		return nil
	}
	return errors.New("a connected client cannot send this command")
}

// Handle writes the frame that an event calls for.
func (s *session) Handle(event *engine.Event) error {
	switch event.Kind {
	case engine.Confirmed:
		s.replies.Give(event.Tag, s.give)
	case engine.Closed:
		if event.Err != nil {
			s.fail("", event.Err)
		}
	case engine.Delivered, engine.BrowseEnded, engine.ConsumerClosed:
		if sub, _ := event.Consumer.Context().(*subscription); !sub.stopped && !s.leaving {
			s.notify(sub, event)
		}
	}
	return nil
}

// Close honours a DISCONNECT whose sender did not wait for the answer.
func (s *session) Close() {
	s.settle()
	if s.leaving {
		s.closeConnection()
	}
}

// refuse ends the session with an ERROR, after the receipts that the client is owed.
func (s *session) refuse(receipt string, cause error) {
	s.leave(reply{then: func() { s.fail(receipt, cause) }})
}

// leave closes the connection once the client has been sent all that is on its way.
func (s *session) leave(last reply) {
	s.leaving = true
	if s.conn == nil {
		last.then()
		return
	}
	s.afterAutomaticAcks(func() {
		s.closeConnection()
		last.coversAcks = true
		s.reply(last)
		s.replies.Request(s.conn)
	})
}

func (s *session) closeConnection() {
	if s.conn == nil {
		return
	}
	s.settle()
	for _, tx := range s.transactions {
		tx.Rollback()
	}
	clear(s.transactions)
	for _, sub := range s.subscriptions.byNumber {
		s.closeSubscription(sub)
	}
	s.conn.Close(engine.Clean)
}

// fail writes an ERROR and closes the socket.
func (s *session) fail(receipt string, cause error) {
	text := cause.Error()
	w := s.begin("ERROR")
	w.Header("message", text)
	w.Optional("receipt-id", receipt)
	if errors.Is(cause, errVersion) {
		w.Header("version", supportedVersions)
	}
	w.Header("content-type", "text/plain")
	w.Number("content-length", int64(len(text)))
	s.socket.Out = w.End([]byte(text))
	s.socket.End(cause)
}

func (s *session) begin(command string) wire.Writer {
	return wire.Begin(s.socket.Out, s.parser.Version, command)
}
