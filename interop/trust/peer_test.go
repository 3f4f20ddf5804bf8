package trust

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/wire/openwire"
)

// A peer is a client of one protocol. A refusal is an error with the broker's words.
// Its methods may be called from any one goroutine.
type peer interface {
	// send sends a persistent message with one property, and waits until it is confirmed.
	send(queue, property string, body []byte) error
	subscribe(queue, selector string) error
	// receive acknowledges the next message of the latest subscription.
	receive() ([]byte, error)
	// transact sends count messages in one transaction.
	transact(queue string, count int) error
}

var protocols = map[string]func(*rig) peer{
	"amqp":     func(r *rig) peer { return &amqpPeer{ctx: r.ctx, conn: r.dial()} },
	"openwire": func(r *rig) peer { return r.dialOpenWire() },
	"stomp":    func(r *rig) peer { return r.dialSTOMP() },
}

func (r *rig) socket(address string) net.Conn {
	r.t.Helper()
	socket, err := net.Dial("tcp", address)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = socket.Close() })
	require.NoError(r.t, socket.SetDeadline(time.Now().Add(patience())))
	return socket
}

type amqpPeer struct {
	ctx      context.Context
	conn     *tidings.Conn
	consumer *tidings.Consumer
}

func (p *amqpPeer) send(queue, property string, body []byte) error {
	return p.conn.Send(p.ctx, tidings.Queue(queue), tidings.Bytes(body).With("p", property))
}

func (p *amqpPeer) subscribe(queue, selector string) (err error) {
	p.consumer, err = p.conn.Subscribe(p.ctx, tidings.Subscription{From: tidings.Queue(queue), Selector: selector})
	return err
}

func (p *amqpPeer) receive() ([]byte, error) {
	d, err := p.consumer.Receive(p.ctx)
	if err != nil {
		return nil, err
	}
	d.Ack()
	return d.Body, nil
}

func (p *amqpPeer) transact(queue string, count int) error {
	return p.conn.Transact(p.ctx, func(tx *tidings.Tx) error {
		for n := range count {
			tx.Send(p.ctx, tidings.Queue(queue), numbered(n, nil))
		}
		return nil
	})
}

type stompPeer struct {
	net.Conn
	in            *bufio.Reader
	subscriptions int
}

const stompConnect = "CONNECT\naccept-version:1.2\n\n\x00"

func (r *rig) dialSTOMP() *stompPeer {
	r.t.Helper()
	socket := r.socket(r.STOMP)
	p := &stompPeer{Conn: socket, in: bufio.NewReaderSize(socket, 512)}
	require.NoError(r.t, p.call([]byte(stompConnect)))
	return p
}

// call writes a frame and reads the next one. The broker may answer before it has read all.
func (p *stompPeer) call(parts ...[]byte) error {
	_, failure := (*net.Buffers)(&parts).WriteTo(p.Conn)
	_, _, err := p.read()
	return errors.Join(err, failure)
}

func (p *stompPeer) read() (headers map[string]string, body []byte, err error) {
	headers = map[string]string{}
	for {
		line, err := p.in.ReadString('\n')
		if err != nil {
			return nil, nil, err
		}
		if line == "\n" && len(headers) > 0 {
			break
		}
		if name, value, _ := strings.Cut(strings.TrimSpace(line), ":"); name != "" {
			headers[name] = value
		}
	}
	size, _ := strconv.Atoi(headers["content-length"])
	body = make([]byte, size+1)
	_, err = io.ReadFull(p.in, body)
	if _, refused := headers["ERROR"]; refused {
		err = errors.New(string(body[:size]))
	}
	return headers, body[:size], err
}

func stompSend(queue, headers string, size int) []byte {
	return fmt.Appendf(nil, "SEND\ndestination:/queue/%s\npersistent:true\n%scontent-length:%d\n\n", queue, headers, size)
}

func (p *stompPeer) send(queue, property string, body []byte) error {
	return p.call(stompSend(queue, "receipt:r\np:"+property+"\n", len(body)), body, []byte{0})
}

func (p *stompPeer) subscribe(queue, selector string) error {
	p.subscriptions++
	return p.call(fmt.Appendf(nil, "SUBSCRIBE\nid:%d\ndestination:/queue/%s\nselector:%s\nack:client-individual\nreceipt:r\n\n\x00",
		p.subscriptions, queue, selector))
}

func (p *stompPeer) receive() ([]byte, error) {
	headers, body, err := p.read()
	if err == nil {
		_, err = fmt.Fprintf(p, "ACK\nid:%s\n\n\x00", headers["ack"])
	}
	return body, err
}

func (p *stompPeer) transact(queue string, count int) error {
	sends := strings.Repeat(string(stompSend(queue, "transaction:t\n", 0))+"\x00", count)
	return p.call([]byte("BEGIN\ntransaction:t\n\n\x00" + sends + "COMMIT\ntransaction:t\nreceipt:r\n\n\x00"))
}

type openWirePeer struct {
	net.Conn
	encoder openwire.Encoder
	decoder openwire.Decoder
	name    string
	last    int64 // numbers commands, messages, consumers and transactions
	early   *openwire.MessageDispatch
}

func (r *rig) dialOpenWire() *openWirePeer { return r.dialOpenWireAs(rand.Text()) }

func (r *rig) dialOpenWireAs(name string) *openWirePeer {
	r.t.Helper()
	p := &openWirePeer{Conn: r.socket(r.OpenWire), name: name}
	offer := &openwire.WireFormatInfo{Format: openwire.Format{Version: openwire.Version, Tight: true}}
	require.NoError(r.t, p.write(offer))
	answer, err := p.read()
	require.NoError(r.t, err)
	format := offer.Agree(answer.(*openwire.WireFormatInfo))
	p.encoder.SetFormat(format)
	p.decoder.SetFormat(format)
	require.NoError(r.t, p.call(&openwire.ConnectionInfo{Connection: p.connection(), FaultTolerant: true}))
	return p
}

func (p *openWirePeer) connection() openwire.ID {
	return openwire.ID{Type: openwire.TypeConnectionID, Name: p.name}
}

func (p *openWirePeer) write(command openwire.Command) error {
	p.last++
	command.Head().CommandID = int32(p.last)
	_, err := p.Write(p.encoder.Append(nil, command))
	return err
}

func (p *openWirePeer) read() (openwire.Command, error) {
	var size uint32
	if err := binary.Read(p, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(p, frame); err != nil {
		return nil, err
	}
	return p.decoder.Decode(frame)
}

func (p *openWirePeer) call(command openwire.Command) error {
	command.Head().ResponseRequired = true
	err := p.write(command)
	for err == nil {
		var got openwire.Command
		got, err = p.read()
		switch got := got.(type) {
		case *openwire.MessageDispatch:
			p.early = got
		case *openwire.Response:
			if got.Kind == openwire.TypeExceptionResponse {
				return fmt.Errorf("%s: %s", got.Exception.Class, got.Exception.Message)
			}
			return nil
		}
	}
	return err
}

func (p *openWirePeer) message(queue string, body []byte) *openwire.Message {
	producer := openwire.ID{Type: openwire.TypeProducerID, Name: p.name, Session: 1, Value: 1}
	return &openwire.Message{
		Kind: openwire.TypeBytesMessage, ID: openwire.MessageID{Producer: producer, Sequence: p.last},
		Destination: openwire.ID{Type: openwire.TypeQueue, Name: queue}, Persistent: true, Priority: 4, Content: body,
	}
}

func (p *openWirePeer) send(queue, property string, body []byte) (err error) {
	m := p.message(queue, body)
	if m.Properties, err = openwire.AppendMap(nil, []openwire.Entry{{Name: "p", Value: property}}); err != nil {
		return err
	}
	return p.call(m)
}

func (p *openWirePeer) subscribe(queue, selector string) error {
	return p.call(&openwire.ConsumerInfo{
		Consumer:    openwire.ID{Type: openwire.TypeConsumerID, Name: p.name, Session: 1, Value: p.last},
		Destination: openwire.ID{Type: openwire.TypeQueue, Name: queue}, Selector: selector, Prefetch: 1,
	})
}

func (p *openWirePeer) receive() ([]byte, error) {
	for p.early == nil {
		got, err := p.read()
		if err != nil {
			return nil, err
		}
		p.early, _ = got.(*openwire.MessageDispatch)
	}
	d := p.early
	p.early = nil
	return d.Message.Content, p.write(&openwire.MessageAck{
		Consumer: d.Consumer, Kind: openwire.AckStandard, First: d.Message.ID, Last: d.Message.ID, Count: 1,
	})
}

func (p *openWirePeer) transact(queue string, count int) error {
	id := openwire.ID{Type: openwire.TypeLocalTransaction, Name: p.name, Value: p.last}
	err := p.write(&openwire.TransactionInfo{Connection: p.connection(), Transaction: id, Step: openwire.Begin})
	for ; count > 0 && err == nil; count-- {
		m := p.message(queue, nil)
		m.Transaction = id
		err = p.write(m)
	}
	if err != nil {
		return err
	}
	return p.call(&openwire.TransactionInfo{Connection: p.connection(), Transaction: id, Step: openwire.CommitOnePhase})
}
