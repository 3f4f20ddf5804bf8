package gateway_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/gateway"
	"github.com/tidings-mq/tidings/internal/journal"
	"github.com/tidings-mq/tidings/internal/journal/disk"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/vfs/simfs"
)

var queue = message.Destination{Name: "orders"}

// A lineSession speaks a protocol of one command a line.
type lineSession struct {
	socket     *gateway.Socket
	connection *engine.Conn
	scanned    int
}

func (l *lineSession) Receive(data []byte) (used int, err error) {
	for err == nil {
		end := bytes.IndexByte(data[used+l.scanned:], '\n')
		if end < 0 {
			l.scanned = len(data) - used
			break
		}
		line := data[used : used+l.scanned+end+1]
		used, l.scanned = used+len(line), 0
		if text, ok := bytes.CutPrefix(line, []byte("echo ")); ok {
			l.socket.Out = append(l.socket.Out, text...)
		} else {
			err = l.obey(strings.Cut(strings.TrimSpace(string(line)), " "))
		}
	}
	return used, err
}

func (l *lineSession) obey(verb, argument string, _ bool) (err error) {
	switch verb {
	case "login":
		l.connection, err = l.socket.Connect(broker.Login{})
		l.say(fmt.Sprint("login ", err))
	case "subscribe":
		consumer, err := l.connection.Subscribe(engine.Subscribe{Destination: queue})
		if err != nil {
			return err
		}
		consumer.Allow(1 << 30)
	case "send":
		content := &message.Content{Body: message.Body{Kind: message.TextBody, Data: []byte(argument)}}
		content.Destination = queue
		m, err := message.New(content, message.AMQP)
		if err != nil {
			return err
		}
		return l.connection.Send(m, engine.Origin{}, nil)
	case "confirm":
		l.connection.Confirm(0)
	case "beat":
		l.socket.KeepAlive(10*time.Second, 3*time.Second, func() { l.say("beat") })
	case "later":
		l.socket.After(time.Second, func() { l.say("stopped") })()
		l.socket.After(2*time.Second, func() { l.say("later") })
	case "written":
		l.say("first")
		l.socket.WhenWritten(func() { l.say("written") })
	case "panic":
		l.socket.Out = append(l.socket.Out, "half a fra"...)
		panic("a bug in a session")
	case "quit":
		l.say("bye")
		return io.EOF
	}
	return err
}

func (l *lineSession) Handle(event *engine.Event) error {
	switch event.Kind {
	case engine.Delivered:
		l.say(fmt.Sprint(event.Tag, strings.Repeat(" ", 1000)))
	case engine.Confirmed:
		l.say("confirmed")
	case engine.Closed:
		l.say(event.Err.Error())
	}
	return nil
}

func (l *lineSession) Close() {}

func (l *lineSession) say(line string) { l.socket.Out = append(append(l.socket.Out, line...), '\n') }

// A rig serves line sessions on an engine whose journal is in memory.
type rig struct {
	t       testing.TB
	broker  *broker.Broker
	ctx     context.Context
	stop    context.CancelFunc
	sockets sync.WaitGroup
}

func newRig(t testing.TB, settings broker.Settings) *rig {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	log, err := disk.Open(simfs.New(), "data", disk.Options{})
	require.NoError(t, err)
	j, err := journal.Open(log, journal.Options{})
	require.NoError(t, err)
	e, err := engine.Open(j, engine.Settings{}, engine.Options{Log: quiet})
	require.NoError(t, err)

	r := &rig{t: t, broker: broker.New(e, settings, quiet)}
	r.ctx, r.stop = context.WithCancel(context.Background())
	ran := make(chan error)
	go func() { ran <- e.Run(r.ctx) }()
	t.Cleanup(func() {
		r.stop()
		r.sockets.Wait()
		require.NoError(t, <-ran)
		require.NoError(t, j.Close())
	})
	return r
}

type client struct {
	net.Conn

	t     testing.TB
	lines *bufio.Reader
}

// pipe connects with no buffer between the two sides, so that a write blocks
// until the other side reads.
func (r *rig) pipe() *client { return r.serve(net.Pipe()) }

func (r *rig) tcp() *client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(r.t, err)
	far, err := listener.Accept()
	require.NoError(r.t, err)
	return r.serve(near, far)
}

func (r *rig) serve(near, far net.Conn) *client {
	r.sockets.Go(func() {
		gateway.Serve(r.ctx, far, r.broker, broker.Listener{}, func(s *gateway.Socket) gateway.Session { return &lineSession{socket: s} })
	})
	r.t.Cleanup(func() { near.Close() })
	require.NoError(r.t, near.SetDeadline(time.Now().Add(2*time.Minute)))
	return &client{near, r.t, bufio.NewReader(near)}
}

func (c *client) send(lines ...string) *client {
	c.t.Helper()
	_, err := io.WriteString(c, strings.Join(lines, "\n")+"\n")
	require.NoError(c.t, err)
	return c
}

func (c *client) expect(lines ...string) *client {
	c.t.Helper()
	for _, want := range lines {
		got, err := c.lines.ReadString('\n')
		require.NoError(c.t, err)
		require.Equal(c.t, want, strings.TrimSpace(got))
	}
	return c
}

func (c *client) logIn() *client { return c.send("login").expect("login <nil>") }

// rest returns all that arrives until the broker hangs up.
func (c *client) rest() string {
	c.t.Helper()
	rest, err := io.ReadAll(c.lines)
	require.NoError(c.t, err)
	return string(rest)
}
