package stomp_test

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
	"github.com/tidings-mq/tidings/tidingstest"
)

const patience = 30 * time.Second

// A client writes frames from lines, so that a test reads like a transcript.
type client struct {
	t      *testing.T
	socket net.Conn
	parser wire.Parser
	unread []byte
	// early are the messages that came while a receipt was awaited.
	early []*wire.Frame
}

func start(t *testing.T, yaml string) (address string) {
	t.Parallel()
	return tidingstest.Start(t, tidingstest.Config(yaml)).STOMP
}

func dial(t *testing.T, address string) *client {
	socket, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(patience)))
	return &client{t: t, socket: socket, parser: wire.Parser{MaxHeaderBytes: 1 << 20, MaxBodyBytes: 1 << 20}}
}

func connect(t *testing.T, address string, headers ...string) *client {
	t.Helper()
	c := dial(t, address)
	c.write("CONNECT", "", append(headers, "accept-version:1.2")...)
	c.expect("CONNECTED")
	c.parser.Version = wire.V12
	return c
}

func (c *client) write(command, body string, headers ...string) {
	c.t.Helper()
	_, err := io.WriteString(c.socket, strings.Join(append([]string{command}, headers...), "\n")+"\n\n"+body+"\x00")
	require.NoError(c.t, err)
}

func (c *client) read() (*wire.Frame, error) {
	for {
		f, used, err := c.parser.Next(c.unread)
		c.unread = c.unread[used:]
		if f != nil {
			return &wire.Frame{Command: f.Command, Headers: slices.Clone(f.Headers), Body: bytes.Clone(f.Body)}, nil
		}
		if err != nil {
			return nil, err
		}
		c.unread = slices.Grow(c.unread, 4<<10)
		n, err := c.socket.Read(c.unread[len(c.unread):cap(c.unread)])
		if err != nil {
			return nil, err
		}
		c.unread = c.unread[:len(c.unread)+n]
	}
}

// expect returns the next frame but for messages, which it sets aside.
func (c *client) expect(command string) *wire.Frame {
	c.t.Helper()
	for {
		f, err := c.read()
		require.NoError(c.t, err)
		if f.Command != "MESSAGE" || command == "MESSAGE" {
			require.Equal(c.t, command, f.Command, f.Get("message"))
			return f
		}
		c.early = append(c.early, f)
	}
}

// do sends a frame with no body and awaits its receipt.
func (c *client) do(command string, headers ...string) {
	c.t.Helper()
	c.write(command, "", append(headers, "receipt:r")...)
	c.expect("RECEIPT")
}

func (c *client) send(destination, body string, headers ...string) {
	c.t.Helper()
	c.write("SEND", body, append(headers, "destination:"+destination, "receipt:r")...)
	c.expect("RECEIPT")
}

func (c *client) sendAll(destination string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.send(destination, body)
	}
}

func (c *client) subscribe(destination string, headers ...string) *client {
	c.t.Helper()
	c.do("SUBSCRIBE", append(headers, "destination:"+destination, "id:s")...)
	return c
}

func (c *client) message() *wire.Frame {
	c.t.Helper()
	if len(c.early) == 0 {
		return c.expect("MESSAGE")
	}
	f := c.early[0]
	c.early = c.early[1:]
	return f
}

// receive requires the next messages to have these bodies.
func (c *client) receive(bodies ...string) (frames []*wire.Frame) {
	c.t.Helper()
	for _, body := range bodies {
		f := c.message()
		require.Equal(c.t, body, string(f.Body))
		frames = append(frames, f)
	}
	return frames
}

// refused requires an ERROR, and then the end of the connection.
func (c *client) refused(reason string) *wire.Frame {
	c.t.Helper()
	f := c.expect("ERROR")
	require.Contains(c.t, string(f.Body), reason)
	_, err := c.read()
	require.ErrorIs(c.t, err, io.EOF)
	return f
}

// requireHeaders takes lines of the form name:value. An empty value means absent.
func requireHeaders(t *testing.T, f *wire.Frame, lines ...string) {
	t.Helper()
	for _, line := range lines {
		name, want, _ := strings.Cut(line, ":")
		require.Equal(t, want, f.Get(name), name)
	}
}
