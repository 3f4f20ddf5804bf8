package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/wait"
)

// A taking is a purge, move or retry: work on each message of a selection.
type taking struct {
	api.Move

	verb, done string
}

func newTaking(command *cobra.Command, verb, done string) *taking {
	t := &taking{verb: verb, done: done}
	command.Flags().StringVar(&t.Selector, "selector", "", "only the messages that this JMS selector matches")
	command.Flags().IntVarP(&t.Limit, "limit", "n", 0, "at most this many messages")
	return t
}

func (t *taking) run(o *operator, queues ...api.Queue) error {
	var total api.Outcome
	for _, q := range queues {
		t.Address = q.Address
		var request any = t.Selection
		if t.To != "" {
			request = t.Move
		}
		stop := t.showProgress(o, q)
		outcome, err := api.Post[api.Outcome](o.ctx, o.clientFor(q), "/queue/"+t.verb, request)
		if stop(); err != nil {
			return err
		}
		total.Messages += outcome.Messages
		total.Remaining += outcome.Remaining
	}
	return o.print(total, func(s *sheet) { s.line("%s %s; %d left", t.done, counted(total.Messages, "message"), total.Remaining) })
}

// showProgress follows the queue's count of removed messages.
func (t *taking) showProgress(o *operator, before api.Queue) (stop func()) {
	bar := o.progress(t.verb, int64(min(before.Depth, cmp.Or(t.Limit, before.Depth))), false)
	ctx, cancel := context.WithCancel(o.ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for wait.For(ctx, progressInterval) {
			if now, err := api.Get[api.Queue](ctx, o.clientFor(before), "/queue", url.Values{"address": {before.Address}}); err == nil {
				_ = bar.Set64(int64(now.Removed - before.Removed))
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
		_ = bar.Finish()
	}
}

func describeHoldings(queues []api.Queue) string {
	parts := make([]string, len(queues))
	for i, q := range queues {
		parts[i] = fmt.Sprintf("%s (%s, %s)", q.Address+onEngine(q.Engine), counted(q.Depth, "message"), counted(q.ConsumerCount, "consumer"))
	}
	return strings.Join(parts, ", ")
}

func (n noun) newPurgeCommand() *cobra.Command {
	command := addYesFlag(n.verb("purge", "Delete waiting messages", "", `--selector "type = 'TEST'" --yes`))
	t := newTaking(command, "purge", "purged")
	return operate(command, func(o *operator, names []string) error {
		queues, err := n.holders(o, names[0])
		if err != nil {
			return err
		}
		which := when(t.Limit > 0, fmt.Sprint(" up to ", t.Limit, " of")) + " the waiting messages" + when(t.Selector != "", " where "+t.Selector)
		if err := o.confirm("Delete%s in %s?", which, describeHoldings(queues)); err != nil {
			return err
		}
		return t.run(o, queues...)
	})
}

func (n noun) newMoveCommand() *cobra.Command {
	command := n.verb("move", "Move waiting messages to a queue or subscription", "--to parked", "--to subscription:audit --limit 100")
	t := newTaking(command, "move", "moved")
	command.Flags().StringVar(&t.To, "to", "", "a queue, or subscription:NAME")
	cobra.CheckErr(command.MarkFlagRequired("to"))
	return operate(command, func(o *operator, names []string) error {
		queues, err := n.holders(o, names[0])
		if err != nil {
			return err
		}
		return t.run(o, queues...)
	})
}

func newRetryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retry [QUEUE]",
		Short: "Return dead letters to the one queue or subscription that failed each",
		Long: `Return dead letters, each to the one queue or subscription that failed it. The other
subscriptions of its topic do not get it again. QUEUE is ` + engine.DefaultPolicy.DeadLetter + ` unless it is given.

Each message moves in one step, so after an interruption or a crash, run it again.
A message stays if its origin is gone, or you may not put messages there.`,
		Example: "  tidings retry\n  tidings retry --origin subscription:billing --limit 10",
		Args:    cobra.MaximumNArgs(1),
	}
	t := newTaking(command, "retry", "retried")
	origin := command.Flags().String("origin", "", "only the dead letters of this queue, or subscription:NAME")
	return operate(command, func(o *operator, names []string) error {
		q, err := o.queue(queueNoun.address(append(names, engine.DefaultPolicy.DeadLetter)[0]))
		if err != nil {
			return err
		}
		if *origin != "" {
			from, err := o.queue(*origin)
			if err != nil {
				return err
			}
			t.Selector = when(t.Selector != "", "("+t.Selector+") AND ") +
				fmt.Sprintf("%s = '%s'", engine.OriginProperty, strings.ReplaceAll(from.Address, "'", "''"))
		}
		return t.run(o, q)
	})
}

func (n noun) newPauseCommand(verb, short string) *cobra.Command {
	return operate(n.verb(verb, short, ""), func(o *operator, names []string) error {
		queues, err := n.holders(o, names[0])
		if err != nil {
			return err
		}
		return changeEach(o, queues, verb+"d", func(q api.Queue) (api.Queue, error) {
			return api.Post[api.Queue](o.ctx, o.clientFor(q), "/queue/"+verb, api.Target{Address: q.Address})
		})
	})
}

func (n noun) newDeleteCommand() *cobra.Command {
	command := addYesFlag(n.verb("delete", "Delete one with its messages, and close its consumers", "", "--yes"))
	return operate(command, func(o *operator, names []string) error {
		queues, err := n.holders(o, names[0])
		if err != nil {
			return err
		}
		if err := o.confirm("Delete %s?", describeHoldings(queues)); err != nil {
			return err
		}
		return changeEach(o, queues, "deleted", func(q api.Queue) (api.Queue, error) {
			return api.Call[api.Queue](o.ctx, o.clientFor(q), http.MethodDelete, "/queue", url.Values{"address": {q.Address}}, nil)
		})
	})
}

func changeEach(o *operator, queues []api.Queue, done string, change func(q api.Queue) (api.Queue, error)) (err error) {
	for i, q := range queues {
		if queues[i], err = change(q); err != nil {
			return fmt.Errorf("%w%s", err, when(i > 0, fmt.Sprintf("\nAlready %s: %s", done, describeHoldings(queues[:i]))))
		}
	}
	return o.print(queues, func(s *sheet) {
		for _, q := range queues {
			s.line("%s %s", done, q.Address)
		}
	})
}

func newEndCommand() *cobra.Command {
	command := addYesFlag(processNoun.verb("end", "End a running instance, and release its dynamic subscriptions", "--instance 42"))
	id := command.Flags().Uint64("instance", 0, "its `number`, as show lists it")
	cobra.CheckErr(command.MarkFlagRequired("instance"))
	return operate(command, func(o *operator, names []string) error {
		address := processNoun.address(names[0])
		if err := o.confirm("End instance %d of %s, and discard its state?", *id, address); err != nil {
			return err
		}
		query := url.Values{"address": {address}, "id": {fmt.Sprint(*id)}}
		q, err := api.Call[api.Queue](o.ctx, o.client, http.MethodDelete, "/queue/instances", query, nil)
		if err != nil {
			return err
		}
		return o.print(q, func(s *sheet) { s.line("ended instance %d of %s", *id, address) })
	})
}
