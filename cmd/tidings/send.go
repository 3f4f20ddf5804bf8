package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidings-mq/tidings"
)

const (
	// sendWindow is how many messages are in flight at once.
	sendWindow = 2048
	// maxSendBytes bounds a line, or a file that is sent whole.
	maxSendBytes = tidings.DefaultMaxMessageBytes
	// progressBytes is the size from which a file gets a progress bar.
	progressBytes = 16 << 20
)

// A sendCommand reads messages and sends them, many at a time.
type sendCommand struct {
	printer

	broker               *connectFlags
	draft                *draftFlags
	files                []string
	whole, binary, jsonl bool
	replyTo              string
	timeToLive, delay    time.Duration
	template             tidings.Message

	conn     *tidings.Conn
	to       tidings.Destination
	inFlight chan sentMessage
}

// A sentMessage remembers where a message came from until it is confirmed.
type sentMessage struct {
	*tidings.Confirmation
	place inputPlace
}

type inputPlace struct {
	input string
	line  int
}

func (p inputPlace) wrap(err error) error {
	if p.line == 0 {
		return fmt.Errorf("%s: %w", p.input, err)
	}
	return fmt.Errorf("%s:%d: %w", p.input, p.line, err)
}

func newSendCommand() *cobra.Command {
	s := new(sendCommand)
	command := &cobra.Command{
		Use:   "send DESTINATION [TEXT...]",
		Short: "Send messages",
		Long: `Send each TEXT as a message, or else each line of the files or of standard input.
Blank lines are skipped. Messages are persistent, and counted once the broker has confirmed them.`,
		Example: `  tidings send queue:greetings hello
  tidings send topic:ep.orders '{"id":7}' --property type=CREATED --property total:double=9.5
  tidings send queue:images --whole --bytes --file a.png --file b.png
  tidings receive queue:old --json --timeout 1s | tidings send queue:new --jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: asClient(s.run),
	}
	s.broker = addConnectFlags(command)
	flags := command.Flags()
	s.draft = addDraftFlags(flags)
	s.attach(command)
	flags.StringArrayVarP(&s.files, "file", "f", nil, "read this `file`; - is standard input")
	flags.BoolVar(&s.whole, "whole", false, "send each file as one message")
	flags.BoolVar(&s.binary, "bytes", false, "send bytes messages instead of text")
	flags.BoolVar(&s.jsonl, "jsonl", false, "read each line as a message in the form of receive --json")
	flags.StringVar(&s.template.ContentType, "content-type", "", "the body's media type")
	flags.StringVar(&s.replyTo, "reply-to", "", "the `destination` for answers")
	flags.DurationVar(&s.timeToLive, "ttl", 0, "expire each message after this long")
	flags.DurationVar(&s.delay, "delay", 0, "deliver each message after this long")
	command.MarkFlagsMutuallyExclusive("jsonl", "whole")
	command.MarkFlagsMutuallyExclusive("jsonl", "bytes")
	return command
}

func (s *sendCommand) prepare(destination string, texts []string) (err error) {
	if s.to, err = tidings.ParseDestination(destination); err != nil {
		return err
	}
	if s.replyTo != "" {
		if s.template.ReplyTo, err = tidings.ParseDestination(s.replyTo); err != nil {
			return err
		}
	}
	if s.timeToLive < 0 || s.delay < 0 {
		return errors.New("--ttl and --delay cannot be negative")
	}
	s.template.Type, s.template.CorrelationID, s.template.Group = s.draft.Type, s.draft.CorrelationID, s.draft.Group
	s.template.Priority, s.template.NonPersistent = new(int(*s.draft.Priority)), s.draft.NonPersistent
	if !s.binary {
		s.template.Kind = tidings.BodyText
	}
	values, err := s.draft.readProperties()
	if err != nil {
		return err
	}
	for i, p := range s.draft.Properties {
		s.template.With(p.Name, values[i])
	}
	if len(s.files)+len(texts) == 0 {
		s.files = []string{"-"}
	}
	return nil
}

func (s *sendCommand) run(command *cobra.Command, arguments []string) (err error) {
	if err := s.prepare(arguments[0], arguments[1:]); err != nil {
		return exitError{err, exitUsage}
	}
	// A mistyped name must not be found only after half of the files have been sent.
	for _, name := range s.files {
		if _, err := os.Stat(name); err != nil && name != "-" {
			return err
		}
	}
	if s.conn, err = s.broker.connect(command); err != nil {
		return err
	}
	defer s.conn.Close()

	s.inFlight = make(chan sentMessage, sendWindow)
	ctx, stop := context.WithCancelCause(command.Context())
	defer stop(nil)
	var readErr error
	go func() {
		defer close(s.inFlight)
		readErr = s.sendAll(ctx, command.InOrStdin(), arguments[1:])
	}()

	// After a failure no more is read, but what is in flight is still counted.
	count := 0
	for sent := range s.inFlight {
		if failure := sent.Wait(context.WithoutCancel(ctx)); failure != nil {
			stop(sent.place.wrap(failure))
		} else {
			count++
		}
	}
	printErr := s.print(map[string]any{"destination": s.to, "sent": count}, func(out *sheet) {
		out.line("sent %s to %s", counted(count, "message"), s.to)
	})
	return cmp.Or(context.Cause(ctx), readErr, printErr)
}

func (s *sendCommand) sendAll(ctx context.Context, stdin io.Reader, texts []string) error {
	for i, text := range texts {
		if err := s.sendOne(ctx, []byte(text), inputPlace{input: fmt.Sprint("text ", i+1)}); err != nil {
			return err
		}
	}
	for _, name := range s.files {
		if err := s.sendFile(ctx, stdin, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *sendCommand) sendFile(ctx context.Context, input io.Reader, name string) error {
	if name == "-" {
		name, input = "standard input", interruptible(ctx, input)
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
		if info, err := file.Stat(); err == nil && info.Size() >= progressBytes {
			progress := s.progress("sending", info.Size(), true)
			defer progress.Exit() //nolint:errcheck // It only ends the bar's line.
			input = io.TeeReader(file, progress)
		}
	}
	if !s.whole || !s.binary {
		input = transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	}
	if !s.whole {
		return s.sendLines(ctx, input, name)
	}
	place := inputPlace{input: name}
	body, err := io.ReadAll(io.LimitReader(input, maxSendBytes+1))
	if len(body) > maxSendBytes {
		err = errTooLong
	}
	if err != nil {
		return place.wrap(err)
	}
	return s.sendOne(ctx, body, place)
}

var errTooLong = fmt.Errorf("it is over the limit of %d bytes for a message", maxSendBytes)

func (s *sendCommand) sendLines(ctx context.Context, input io.Reader, name string) error {
	lines := bufio.NewScanner(input)
	lines.Buffer(make([]byte, 256<<10), maxSendBytes)
	place := inputPlace{name, 1}
	// After a failed read the scanner still yields the part of a line that it has.
	for ; lines.Scan() && lines.Err() == nil; place.line++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := s.sendOne(ctx, lines.Bytes(), place); err != nil {
			return err
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return place.wrap(errTooLong)
	} else if err != nil {
		return place.wrap(err)
	}
	return nil
}

func (s *sendCommand) sendOne(ctx context.Context, body []byte, place inputPlace) error {
	m := s.template
	if m.Body = body; s.timeToLive > 0 {
		m.Expires = time.Now().Add(s.timeToLive)
	}
	if s.delay > 0 {
		m.DeliverAt = time.Now().Add(s.delay)
	}
	if s.jsonl {
		if err := applyJSONLine(&m, body); err != nil {
			return place.wrap(err)
		}
	}
	sent := s.conn.SendAsync(ctx, s.to, &m)
	if err := sent.Err(); err != nil {
		return place.wrap(err)
	}
	s.inFlight <- sentMessage{sent, place}
	return nil
}
