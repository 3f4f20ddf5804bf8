package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/listener"
)

// forwardGrace is how long an interrupted forward has to finish what it holds.
const forwardGrace = 10 * time.Second

// A forwardCommand is a listener whose handler sends each message on.
type forwardCommand struct {
	source, target *connectFlags
	from, selector string
	to             []string
	pool           int

	activation listener.Activation
	recipients []tidings.Destination
	other      *tidings.Conn // to the recipients' broker, if it is another
}

func newForwardCommand() *cobra.Command {
	f := new(forwardCommand)
	command := &cobra.Command{
		Use:   "forward --from URI --to URI...",
		Short: "Pass messages on, within any AMQP 1.0 broker or between two",
		Long: `Pass each message from one endpoint on to all the others, until interrupted.

Within a broker, receiving and sending are one transaction. With --to-url, a message is
acknowledged only once the other broker has confirmed it, and it carries a duplicate key.
A message that a recipient refuses is retried, and at last dead-lettered at the source.

A topic is read through a durable subscription that is named after the topic, the selector
and the recipients. Name it yourself in --from if any of those may change.`,
		Example: `  tidings forward --from 'topic:ep.orders?durableSubscriptionName=emails' --to queue:confirmations --to queue:shipments
  tidings forward --url amqp://old-broker --to-url amqp://new-broker --from queue:orders --to queue:orders`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	f.source, f.target = addConnectFlags(command, "", tidings.DefaultURL), addConnectFlags(command, "to-", "")
	flags := command.Flags()
	flags.Lookup("to-url").Usage = "the `addresses` of the recipients' broker, if it is another [$TIDINGS_TO_URL]"
	flags.StringVar(&f.from, "from", "", "the endpoint `URI` to consume")
	flags.StringArrayVar(&f.to, "to", nil, "a recipient `URI`; repeat it for more")
	flags.StringVar(&f.selector, "selector", "", "forward only what this JMS selector matches")
	flags.IntVar(&f.pool, "pool", 0, "how many consumers to run (default 1); with more, only groups keep their order")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("from"), command.MarkFlagRequired("to")))
	return command
}

func (f *forwardCommand) prepare() (err error) {
	if f.activation, err = listener.ParseEndpoint(f.from); err != nil {
		return err
	}
	f.activation.Selector, f.activation.Concurrency = cmp.Or(f.selector, f.activation.Selector), cmp.Or(f.pool, f.activation.Concurrency)
	for _, uri := range f.to {
		endpoint, err := listener.ParseEndpoint(uri)
		switch to := endpoint.Destination; {
		case err != nil:
			return err
		case endpoint != listener.Activation{Destination: to}:
			return fmt.Errorf("--to %s: a recipient takes no options", uri)
		case to == f.activation.Destination && (f.target.url == "" || f.target.url == f.source.url):
			return fmt.Errorf("forwarding %s to itself would never end; name another recipient, or another broker with --to-url", to)
		case !slices.Contains(f.recipients, to):
			f.recipients = append(f.recipients, to)
		}
	}
	slices.SortFunc(f.recipients, func(a, b tidings.Destination) int { return strings.Compare(a.String(), b.String()) })
	return nil
}

func (f *forwardCommand) run(command *cobra.Command, _ []string) error {
	if err := f.prepare(); err != nil {
		return exitError{err, exitUsage}
	}
	dialer, err := f.source.newDialer(command)
	if err != nil {
		return err
	}
	container := &listener.Container{Application: "forward", URL: f.source.url, Dialer: dialer, Log: dialer.Log}
	forwarder := listener.Listener{
		Name: digest(f.activation.Destination, f.activation.Selector, f.recipients), Activation: f.activation, Handler: f.withinBroker,
	}
	if f.target.url == "" {
		container.Add(forwarder)
		return container.Run(command.Context(), forwardGrace)
	}

	if dialer, err = f.target.newDialer(command); err != nil {
		return err
	}
	if f.other, err = dialer.Dial(command.Context(), f.target.url); err != nil {
		return err
	}
	defer f.other.Close()
	// Once the other broker is gone for good, going on would only dead-letter the backlog.
	ctx, stop := context.WithCancel(command.Context())
	go func() {
		<-f.other.Done()
		stop()
	}()
	forwarder.Handler = f.betweenBrokers
	container.Add(forwarder)
	return errors.Join(container.Run(ctx, forwardGrace), f.other.Err())
}

func (f *forwardCommand) withinBroker(ctx context.Context, m *tidings.Message) error {
	m = withoutDirectives(m)
	for _, to := range f.recipients {
		if err := listener.Send(ctx, to, m); err != nil {
			return err
		}
	}
	return nil
}

func (f *forwardCommand) betweenBrokers(ctx context.Context, m *tidings.Message) error {
	m = withoutDirectives(m)
	for _, to := range f.recipients {
		if m.ID != "" {
			m.With(tidings.DuplicateKey, digest(f.activation.Destination, to, m.ID))
		}
		if err := listener.BeforeCommit(ctx, f.other.SendAsync(ctx, to, m).Wait); err != nil {
			return err
		}
	}
	return nil
}

// withoutDirectives returns a copy without the orders that the source broker has
// already carried out, which would delay the message again or drop it as a duplicate.
func withoutDirectives(m *tidings.Message) *tidings.Message {
	onward := *m
	onward.DeliverAt = time.Time{}
	for name := range m.Properties() {
		if message.IsDirective(name) {
			onward.With(name, nil)
		}
	}
	return &onward
}

// digest returns a short name that differs whenever the parts do.
func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}
