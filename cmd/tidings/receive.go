package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings"
)

// A receiveCommand prints messages, and acknowledges each once it is written.
type receiveCommand struct {
	broker               *connectFlags
	subscription         tidings.Subscription
	count                int
	timeout              time.Duration
	useJSON, raw, browse bool

	out        *bufio.Writer
	onTerminal bool
	received   int
}

func newReceiveCommand() *cobra.Command {
	r := new(receiveCommand)
	command := &cobra.Command{
		Use:   "receive DESTINATION",
		Short: "Receive messages and print them",
		Long: `Print each message's body on a line, until interrupted or until --count or --timeout says to stop.
A message is acknowledged only once it is written. The exit code is 1 if --count was not reached.`,
		Example: `  tidings receive queue:greetings --count 1
  tidings receive topic:ep.orders --subscription audit --selector "type = 'CREATED'" --json
  tidings receive queue:ActiveMQ.DLQ --browse --json
  tidings receive queue:images --count 1 --raw > image.png`,
		Args: cobra.ExactArgs(1),
		RunE: asClient(r.run),
	}
	r.broker = addConnectFlags(command)
	flags := command.Flags()
	flags.IntVarP(&r.count, "count", "n", 0, "stop after this many messages")
	flags.DurationVar(&r.timeout, "timeout", 0, "stop when no message has come for this long")
	flags.StringVar(&r.subscription.Selector, "selector", "", "receive only what this JMS selector matches")
	flags.StringVar(&r.subscription.Name, "subscription", "", "use the topic's shared durable subscription of this `name`")
	flags.StringVar(&r.broker.dialer.ClientID, "client-id", "", "the client id that the subscription belongs to")
	flags.BoolVar(&r.browse, "browse", false, "show what a queue holds, and take nothing")
	flags.BoolVar(&r.useJSON, "json", false, "print each whole message as a line of JSON")
	flags.BoolVar(&r.raw, "raw", false, "print the bodies exactly, with nothing between them")
	command.MarkFlagsMutuallyExclusive("json", "raw")
	command.MarkFlagsMutuallyExclusive("browse", "subscription")
	return command
}

func (r *receiveCommand) run(command *cobra.Command, arguments []string) (err error) {
	s := &r.subscription
	if s.From, err = tidings.ParseDestination(arguments[0]); err != nil {
		return exitError{err, exitUsage}
	}
	if r.count < 0 || r.timeout < 0 {
		return exitError{errors.New("--count and --timeout cannot be negative"), exitUsage}
	}
	s.Durable, s.Shared, s.Prefetch = s.Name != "", s.Name != "", min(r.wanted(), tidings.DefaultPrefetch)
	r.broker.dialer.SharedClientID = true
	r.out, r.onTerminal = bufio.NewWriterSize(command.OutOrStdout(), 64<<10), isTerminal(command.OutOrStdout())
	// A closed pipe must be an error and not a signal, so that the rest goes back uncounted.
	signal.Ignore(syscall.SIGPIPE)

	conn, err := r.broker.connect(command)
	if err != nil {
		return err
	}
	if r.browse {
		err = r.printWaiting(command.Context(), conn)
	} else {
		err = r.consume(command.Context(), conn)
	}
	if err = errors.Join(err, conn.Close()); err == nil && r.received < r.count {
		return fmt.Errorf("received %d of %d messages", r.received, r.count)
	}
	return err
}

func (r *receiveCommand) wanted() int { return cmp.Or(r.count, math.MaxInt) - r.received }

func (r *receiveCommand) printWaiting(ctx context.Context, conn *tidings.Conn) error {
	for m, err := range conn.Browse(ctx, r.subscription.From, r.subscription.Selector) {
		if err == nil {
			err = r.print(m)
		}
		if err != nil || r.wanted() == 0 {
			return errors.Join(err, r.out.Flush())
		}
	}
	return r.out.Flush()
}

func (r *receiveCommand) consume(ctx context.Context, conn *tidings.Conn) error {
	consumer, err := conn.Subscribe(ctx, r.subscription)
	var batch []*tidings.Delivery
	for err == nil && r.wanted() > 0 {
		waiting, stop := context.WithTimeout(ctx, cmp.Or(r.timeout, math.MaxInt64))
		batch, err = consumer.ReceiveBatch(waiting, batch[:0], r.wanted())
		stop()
		switch {
		case err == nil:
			err = r.printAndAcknowledge(batch)
		case errors.Is(err, waiting.Err()):
			return consumer.Close()
		}
	}
	if err != nil {
		return err
	}
	return consumer.Close()
}

func (r *receiveCommand) printAndAcknowledge(batch []*tidings.Delivery) (err error) {
	for i, d := range batch {
		if err = r.print(&d.Message); err != nil {
			batch = batch[:i]
			break
		}
	}
	if err := r.out.Flush(); err != nil {
		return err
	}
	for _, d := range batch {
		d.Ack()
	}
	return err
}

// print leaves a failure to write for the next flush to report.
func (r *receiveCommand) print(m *tidings.Message) (err error) {
	body := m.Body
	if r.useJSON {
		body, err = json.Marshal(newJSONLine(m))
	} else if m.Value != nil {
		body, err = json.Marshal(m.Value)
	}
	if err != nil {
		return fmt.Errorf("message %s has no JSON form, and stays in its queue: %w", m.ID, err)
	}
	if r.onTerminal && !r.raw {
		body = bytes.Map(harmlessOnTerminal, body)
	}
	_, _ = r.out.Write(body)
	if !r.raw {
		_ = r.out.WriteByte('\n')
	}
	r.received++
	return nil
}
