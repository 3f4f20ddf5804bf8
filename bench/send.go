//go:build linux

package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/tidings-mq/tidings/internal/workload"
)

// A sendClient sends through `tidings send --file`, and receives as the Go client does.
// The file is a pipe, so that the load can be paced, and each line is a body in base64.
type sendClient struct {
	workload.AMQP
	program string
}

func newSendClient(program, url string) sendClient {
	return sendClient{workload.AMQP{URL: url, Decode: base64.StdEncoding.AppendDecode}, program}
}

func (c sendClient) Producer(ctx context.Context, job *workload.Job) (_ workload.Producer, err error) {
	p := &sendProducer{command: exec.CommandContext(ctx, c.program,
		"send", job.Targets[0].ForClient().String(), "--url", c.URL, "--file", "/dev/stdin")}
	p.command.Stderr = &p.complaint
	if p.file, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	return p, p.command.Start()
}

type sendProducer struct {
	command   *exec.Cmd
	file      io.WriteCloser
	complaint strings.Builder
	lines     []byte
}

func (p *sendProducer) Send(ctx context.Context, _ int64, bodies [][]byte) error {
	p.lines = p.lines[:0]
	for _, body := range bodies {
		p.lines = append(base64.StdEncoding.AppendEncode(p.lines, body), '\n')
	}
	if _, err := p.file.Write(p.lines); err != nil {
		return errors.Join(p.Close(ctx), err)
	}
	return nil
}

func (p *sendProducer) Close(context.Context) error {
	if err := errors.Join(p.file.Close(), p.command.Wait()); err != nil {
		return fmt.Errorf("tidings send: %w: %s", err, &p.complaint)
	}
	return nil
}
