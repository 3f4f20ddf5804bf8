package relay

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// maxValueBytes bounds what [Stream.Receive] takes.
	maxValueBytes = 1 << 30
	// hangUpGrace is how long a spliced client has to read its last bytes and hang up.
	hangUpGrace = 5 * time.Second
)

// A Stream is a [net.Conn] to another node, with CloseWrite. Its Reset ends it so
// that the other side sees a failure rather than the end of the data.
type Stream struct{ *yamux.Stream }

// Read fails as a socket's does.
func (s *Stream) Read(into []byte) (int, error) {
	n, err := s.Stream.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = &net.OpError{Op: "read", Net: "relay", Err: err}
	}
	return n, err
}

// Close lets the other side read what was written, and fails its writes.
func (s *Stream) Close() error {
	_ = s.CloseWrite() // fails only if the stream has failed
	return s.Reset()
}

// Send writes a value as JSON, behind its length.
func (s *Stream) Send(value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = s.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	}
	return err
}

// Receive reads a value that [Stream.Send] wrote, and no byte more.
func (s *Stream) Receive(value any) error {
	var size uint32
	if err := binary.Read(s, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxValueBytes {
		return fmt.Errorf("another node sent a value of %d bytes, which is more than %d", size, maxValueBytes)
	}
	text, err := io.ReadAll(io.LimitReader(s, int64(size)))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// Splice copies between a client and the stream until both have finished, the
// stream fails or ctx ends. The caller then closes both.
func (s *Stream) Splice(ctx context.Context, client net.Conn) {
	ctx, abandon := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer abandon()
	helpers.Go(func() {
		select {
		case <-ctx.Done():
		case <-s.Session().CloseChan():
		}
		_ = client.SetDeadline(time.Now())
		_ = s.Reset()
	})

	sent := make(chan struct{})
	helpers.Go(func() {
		defer close(sent)
		_, _ = io.Copy(s, client) // however the client ended, the other node reads all that it sent
		if s.CloseWrite() != nil {
			_ = client.SetDeadline(time.Now().Add(hangUpGrace))
			_, _ = io.Copy(io.Discard, client) // closing on unread bytes could lose the last frames
		}
	})
	if _, err := io.Copy(client, s); err != nil {
		if _, err := io.Copy(io.Discard, s); err != nil { // if it was the client that failed
			return
		}
	}
	if half, ok := client.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		_ = client.Close()
	}
	select {
	case <-sent:
	case <-time.After(hangUpGrace):
	}
}
