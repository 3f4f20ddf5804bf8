package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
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
	recipients []recipient
	// others are the connections to brokers other than the source's, by address.
	others map[string]*tidings.Conn
	stop   context.CancelCauseFunc
}

// A recipient is a destination on a broker, whose address is empty if it is the source's.
type recipient struct {
	to     tidings.Destination
	broker string
}

func newForwardCommand() *cobra.Command {
	f := new(forwardCommand)
	command := &cobra.Command{
		Use:   "forward --from URI --to URI...",
		Short: "Pass messages on, within any AMQP 1.0 broker or between two",
		Long: `Pass each message from one endpoint on to all the others, until interrupted.

A URI is an endpoint such as queue:orders on the broker at --url, or has its own broker in
front: amqp://host/queue:orders. --user and its like log in to the source's broker, and
--to-user and its like to any other.

Within a broker, receiving and sending are one transaction. Between brokers, a message is
acknowledged only once the other has confirmed it, and it carries a duplicate key.
A message that a recipient refuses is retried, and at last dead-lettered at the source.

A topic is read through a durable subscription that is named after the topic, the selector
and the recipients. Name it yourself in --from if any of those may change.`,
		Example: `  tidings forward --from 'topic:ep.orders?durableSubscriptionName=emails' --to queue:confirmations --to queue:shipments
  tidings forward --from amqp://old-broker/queue:orders --to amqp://new-broker/queue:orders`,
		Args: cobra.NoArgs,
		RunE: asClient(f.run),
	}
	f.source, f.target = addConnectFlags(command), addLoginFlags(command, "to-")
	flags := command.Flags()
	flags.StringVar(&f.from, "from", "", "the endpoint `URI` to consume")
	flags.StringArrayVar(&f.to, "to", nil, "a recipient `URI`; repeat it for more")
	flags.StringVar(&f.selector, "selector", "", "forward only what this JMS selector matches")
	flags.IntVar(&f.pool, "pool", 0, "how many consumers to run (default 1); with more, only groups keep their order")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("from"), command.MarkFlagRequired("to")))
	return command
}

// brokerURI parts the addresses of a broker from the endpoint that follows them.
var brokerURI = regexp.MustCompile(`^(amqps?://[^/]*(?:,\s*amqps?://[^/]*)*)(?:/([^/].*)?)?$`)

// parseURI returns an endpoint and its broker. No error quotes the broker, whose
// address may hold a password.
func parseURI(flag, uri, defaultBroker string) (endpoint listener.Activation, broker string, err error) {
	broker = defaultBroker
	if before, _, _ := strings.Cut(uri, "?"); strings.Contains(before, "://") && strings.HasPrefix(uri, "amqp") {
		parts := brokerURI.FindStringSubmatch(uri)
		if parts == nil || parts[2] == "" {
			return endpoint, "", fmt.Errorf("%s names a broker but no destination; write amqp://host/queue:NAME", flag)
		}
		broker, uri = parts[1], parts[2]
	}
	endpoint, err = listener.ParseEndpoint(uri)
	return endpoint, broker, err
}

func (f *forwardCommand) prepare() (err error) {
	defaultBroker := f.source.url
	if f.activation, f.source.url, err = parseURI("--from", f.from, defaultBroker); err != nil {
		return err
	}
	f.activation.Selector, f.activation.Concurrency = cmp.Or(f.selector, f.activation.Selector), cmp.Or(f.pool, f.activation.Concurrency)
	for _, uri := range f.to {
		endpoint, broker, err := parseURI("--to", uri, defaultBroker)
		if broker == f.source.url {
			broker = ""
		}
		switch r := (recipient{endpoint.Destination, broker}); {
		case err != nil:
			return err
		case endpoint != listener.Activation{Destination: r.to}:
			return fmt.Errorf("--to %s: a recipient takes no options", r.to)
		case r == recipient{to: f.activation.Destination}:
			return fmt.Errorf("forwarding %s to itself would never end; name another recipient, or another broker as in amqp://host/%[1]s", r.to)
		case !slices.Contains(f.recipients, r):
			f.recipients = append(f.recipients, r)
		}
	}
	return nil
}

// name is the same whatever the order of the recipients and wherever their brokers are.
func (f *forwardCommand) name() string {
	var names []string
	for _, r := range f.recipients {
		names = append(names, r.to.String())
	}
	slices.Sort(names)
	return digest(f.activation.Destination, f.activation.Selector, names)
}

func (f *forwardCommand) run(command *cobra.Command, _ []string) error {
	if err := f.prepare(); err != nil {
		return exitError{err, exitUsage}
	}
	dialer, err := f.source.newDialer(command)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(command.Context())
	defer stop(nil)
	f.stop, f.others = stop, map[string]*tidings.Conn{}
	for _, r := range f.recipients {
		if r.broker == "" || f.others[r.broker] != nil {
			continue
		}
		other, err := f.dialOther(command, r.broker)
		if err != nil {
			return err
		}
		defer other.Close()
		f.others[r.broker] = other
	}

	container := &listener.Container{Application: "forward", URL: f.source.url, Dialer: dialer, Log: dialer.Log}
	container.Add(listener.Listener{Name: f.name(), Activation: f.activation, Handler: f.forward})
	if err = container.Run(ctx, forwardGrace); command.Context().Err() == nil {
		err = errors.Join(err, context.Cause(ctx))
	}
	return err
}

func (f *forwardCommand) dialOther(command *cobra.Command, broker string) (*tidings.Conn, error) {
	dialer, err := f.target.newDialer(command)
	if err != nil {
		return nil, err
	}
	other, err := dialer.Dial(command.Context(), broker)
	if err != nil {
		return nil, err
	}
	// Once that broker is gone for good, going on would only dead-letter the backlog.
	go func() {
		<-other.Done()
		f.stop(other.Err())
	}()
	return other, nil
}

func (f *forwardCommand) forward(ctx context.Context, m *tidings.Message) (err error) {
	for _, r := range f.recipients {
		if r.broker == "" {
			err = listener.Send(ctx, r.to, withoutDirectives(m))
		} else {
			err = f.sendToOther(ctx, r, m)
		}
		if err != nil {
			break
		}
	}
	return err
}

func (f *forwardCommand) sendToOther(ctx context.Context, r recipient, m *tidings.Message) error {
	onward := withoutDirectives(m)
	if m.ID != "" {
		// A message that comes round again, as between two addresses of one broker, gets a
		// new key. Under its old one it would be dropped, and so lost.
		onward.With(tidings.DuplicateKey, digest(f.activation.Destination, r.to, m.ID, m.Property(tidings.DuplicateKey)))
	}
	return listener.BeforeCommit(ctx, f.others[r.broker].SendAsync(ctx, r.to, onward).Wait)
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
