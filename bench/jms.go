//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/tidings-mq/tidings/internal/workload"
)

// A jmsDriver is a workload.Driver whose work is done by the JVM in java/driver.
//
// Each set of producers or consumers is a conversation on the JVM's Unix socket. It opens with
// the task as JSON, after its length, and goes on with numbers: a limit for producers, zero for
// consumers, or jmsFinish. The JVM answers each with a success byte, a 32-bit length and a payload:
// the producers' next number, the consumers' receipts, or an error's text. Numbers are big-endian.
type jmsDriver struct {
	socket string
	client string
	url    string
}

const (
	jmsFinish    = -1
	receiptBytes = 32
)

type jmsConversation struct {
	socket  net.Conn
	payload []byte
}

func (d jmsDriver) Produce(ctx context.Context, job *workload.Job, first int64) (workload.Producers, error) {
	return d.open(ctx, job, true, first)
}

func (d jmsDriver) Consume(ctx context.Context, job *workload.Job) (workload.Consumers, error) {
	return d.open(ctx, job, false, 0)
}

func (d jmsDriver) open(ctx context.Context, job *workload.Job, produce bool, first int64) (*jmsConversation, error) {
	task, err := json.Marshal(map[string]any{"client": d.client, "url": d.url, "produce": produce, "first": first, "job": job})
	if err != nil {
		return nil, err
	}
	socket, err := net.Dial("unix", d.socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	c := &jmsConversation{socket: socket}
	return c, c.ask(int64(len(task)), task)
}

func (c *jmsConversation) ask(number int64, more []byte) error {
	if _, err := c.socket.Write(append(binary.BigEndian.AppendUint64(nil, uint64(number)), more...)); err != nil {
		return err
	}
	var head struct {
		Succeeded bool
		Length    uint32
	}
	if err := binary.Read(c.socket, binary.BigEndian, &head); err != nil {
		return err
	}
	c.payload = slices.Grow(c.payload[:0], int(head.Length))[:head.Length]
	if _, err := io.ReadFull(c.socket, c.payload); err != nil {
		return err
	}
	if !head.Succeeded {
		return errors.New(string(c.payload))
	}
	return nil
}

func numberAt(data []byte, index int) int64 { return int64(binary.BigEndian.Uint64(data[8*index:])) }

func (c *jmsConversation) Allow(limit int64) (int64, error) {
	if err := c.ask(limit, nil); err != nil {
		return 0, err
	}
	return numberAt(c.payload, 0), nil
}

func (c *jmsConversation) Stop() (int64, error) { return c.Allow(jmsFinish) }

func (c *jmsConversation) Collect(into []workload.Receipt) ([]workload.Receipt, error) {
	if err := c.ask(0, nil); err != nil {
		return into, err
	}
	for r := range slices.Chunk(c.payload, receiptBytes) {
		into = append(into, workload.Receipt{
			Source: numberAt(r, 0), Number: numberAt(r, 1), Sent: numberAt(r, 2), Received: numberAt(r, 3),
		})
	}
	return into, nil
}

func (c *jmsConversation) Close() error { return c.ask(jmsFinish, nil) }
