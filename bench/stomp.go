//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/tidings-mq/tidings/internal/workload"
)

const stompBufferBytes = 64 << 10

// A stompClient is a workload.Client for STOMP 1.2. The usual libraries spend more on
// a frame than a fast broker does, so this one reads only what the workloads need.
type stompClient struct{ address string }

// Batch is the size of a transaction, as in JMS: Classic syncs a connection's untransacted sends one by one.
func (stompClient) Batch() int { return 100 }

type stompConnection struct {
	socket net.Conn
	in     *bufio.Reader
	out    *bufio.Writer
	job    *workload.Job

	// For a consumer.
	inbox          *workload.Inbox
	unacknowledged int
	// The latest frame. ack stays that of the latest MESSAGE.
	command, ack, body []byte
	subscription       int
}

func (c stompClient) connect(ctx context.Context, job *workload.Job) (*stompConnection, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	s := &stompConnection{
		socket: socket, job: job,
		in: bufio.NewReaderSize(socket, stompBufferBytes), out: bufio.NewWriterSize(socket, stompBufferBytes),
	}
	return s, s.ask("CONNECT\naccept-version:1.2\nhost:localhost\nheart-beat:0,0\n\n\x00")
}

// ask sends the end of a frame and waits for the answer, handling the messages that come before it.
func (s *stompConnection) ask(frame string) error {
	_, _ = s.out.WriteString(frame) // Flush reports the error.
	if err := s.out.Flush(); err != nil {
		return err
	}
	return s.receive()
}

// receive handles messages until another kind of frame arrives.
func (s *stompConnection) receive() error {
	for {
		if err := s.readFrame(); err != nil || string(s.command) != "MESSAGE" {
			return err
		}
		s.inbox.Receive(s.subscription, s.body)
		if s.unacknowledged++; s.unacknowledged == s.job.AckEvery {
			if err := s.acknowledge(); err != nil {
				return err
			}
		}
	}
}

func (s *stompConnection) acknowledge() error {
	if s.unacknowledged > 0 {
		fmt.Fprintf(s.out, "ACK\nid:%s\n\n\x00", s.ack)
		s.unacknowledged = 0
	}
	return s.out.Flush()
}

func (s *stompConnection) readLine() ([]byte, error) {
	line, err := s.in.ReadSlice('\n')
	return bytes.TrimRight(line, "\r\n"), err
}

func (s *stompConnection) readFrame() error {
	for s.command = s.command[:0]; len(s.command) == 0; {
		line, err := s.readLine()
		if err != nil {
			return err
		}
		s.command = append(s.command, line...)
	}
	if string(s.command) == "ERROR" {
		rest, _ := s.in.ReadString(0) // Whatever arrived is the best account there is.
		return fmt.Errorf("the broker sent a STOMP error: %q", rest)
	}
	length, err := s.readHeaders()
	if err != nil {
		return err
	}
	if length < 0 || length > s.job.BodyBytes {
		return fmt.Errorf("a STOMP frame announces %d bytes, but bodies have %d", length, s.job.BodyBytes)
	}
	s.body = slices.Grow(s.body[:0], length)[:length]
	if _, err := io.ReadFull(s.in, s.body); err != nil {
		return err
	}
	_, err = s.in.ReadSlice(0)
	return err
}

func (s *stompConnection) readHeaders() (length int, err error) {
	for {
		line, err := s.readLine()
		if err != nil || len(line) == 0 {
			return length, err
		}
		switch name, value, _ := bytes.Cut(line, []byte(":")); string(name) {
		case "ack":
			s.ack = append(s.ack[:0], value...)
		case "subscription":
			s.subscription, err = strconv.Atoi(string(value))
		case "content-length":
			length, err = strconv.Atoi(string(value))
		}
		if err != nil {
			return 0, err
		}
	}
}

func stompName(d workload.Destination) string {
	if d.Topic {
		return "/topic/" + d.Name
	}
	return "/queue/" + d.Name
}

func (c stompClient) Producer(ctx context.Context, job *workload.Job) (workload.Producer, error) {
	return c.connect(ctx, job)
}

func (s *stompConnection) Send(_ context.Context, first int64, bodies [][]byte) error {
	last, closing := "receipt:sent", ""
	if s.job.Sending == workload.Pipelined {
		last = "transaction:" + strconv.FormatInt(first, 10)
		closing = "COMMIT\nreceipt:sent\n" + last + "\n\n\x00"
		fmt.Fprintf(s.out, "BEGIN\n%s\n\n\x00", last)
	}
	head := fmt.Sprintf("SEND\ndestination:%s\npersistent:true\ncontent-length:%d\n%s\n\n",
		stompName(s.job.Targets[0]), s.job.BodyBytes, last)
	for _, body := range bodies {
		// Flush reports the errors.
		_, _ = s.out.WriteString(head)
		_, _ = s.out.Write(body)
		_ = s.out.WriteByte(0)
	}
	return s.ask(closing)
}

func (s *stompConnection) Close(context.Context) error {
	defer s.socket.Close()
	return s.ask("DISCONNECT\nreceipt:closed\n\n\x00")
}

// Consumer acknowledges cumulatively, which is per subscription, so a connection serves one source.
func (c stompClient) Consumer(ctx context.Context, job *workload.Job, connection int, inbox *workload.Inbox) (func() error, error) {
	s, err := c.connect(ctx, job)
	if err != nil {
		return nil, err
	}
	s.inbox = inbox
	source := job.Connections[connection][0]
	err = s.ask(fmt.Sprintf("SUBSCRIBE\nid:%d\ndestination:%s\nack:client\nreceipt:subscribed\n"+
		"activemq.prefetchSize:1000\nconsumer-window-size:%d\n\n\x00",
		source, stompName(job.Sources[source].Destination), 1000*min(job.BodyBytes, stompBufferBytes)))
	if err != nil {
		return nil, err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := s.receive(); !errors.Is(err, os.ErrDeadlineExceeded) {
			inbox.Fail(errors.Join(errors.New("the STOMP consumer stopped"), err))
		}
	}()
	return func() error {
		err := s.socket.SetReadDeadline(time.Now())
		<-stopped
		return errors.Join(err, s.socket.SetReadDeadline(time.Time{}), s.acknowledge(), s.Close(ctx))
	}, nil
}
