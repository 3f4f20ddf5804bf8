package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/admin/api"
	"github.com/tidings-mq/tidings/internal/wait"
)

type status struct {
	api.Overview

	Deepest []api.Queue `json:"deepest,omitempty"`
}

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the broker's health, totals and deepest queues",
		Example: "  tidings status\n  tidings status --watch --api http://broker:8161",
		Args:    cobra.NoArgs,
	}
	watch := command.Flags().BoolP("watch", "w", false, "go on showing it, with rates")
	interval := command.Flags().Duration("interval", time.Second, "how often --watch asks")
	return operate(command, func(o *operator, _ []string) error {
		if *watch {
			return watchStatus(o, max(*interval, progressInterval))
		}
		now, err := showStatus(o, api.Overview{})
		if problem := cmp.Or(now.Problem, now.Damage); err == nil && problem != "" {
			return exitError{errors.New(problem), exitUnwell}
		}
		return err
	})
}

// watchStatus outlasts a restart of a broker that it has once reached.
func watchStatus(o *operator, interval time.Duration) error {
	const clearScreen = "\x1b[H\x1b[2J"
	var before api.Overview
	for {
		if out := o.command.OutOrStdout(); isTerminal(out) && !o.useJSON {
			fmt.Fprint(out, clearScreen)
		}
		now, err := showStatus(o, before)
		switch _, unreachable := errors.AsType[*url.Error](err); {
		case err == nil:
			before = now
		case o.ctx.Err() != nil:
		case unreachable && !before.Time.IsZero():
			o.command.PrintErrln(err)
		default:
			return err
		}
		if !wait.For(o.ctx, interval) {
			return nil
		}
	}
}

func showStatus(o *operator, before api.Overview) (_ api.Overview, err error) {
	const deepest = 10
	var now status
	if now.Overview, err = api.Get[api.Overview](o.ctx, o.client, "/overview", nil); err == nil && now.Queues+now.Subscriptions > 0 {
		now.Deepest, err = api.List[api.Queue](o.ctx, o.client, "/queues", url.Values{"sort": {"depth"}}, deepest)
	}
	if err != nil {
		return now.Overview, err
	}
	return now.Overview, o.print(now, func(s *sheet) { s.status(now, before) })
}

func (s *sheet) status(now status, before api.Overview) {
	s.row("Broker", fmt.Sprintf("Tidings %s, up %s", now.Version, now.Time.Sub(now.Started).Round(time.Second)))
	s.field("Engine", when(now.Engine != "", now.Engine+" on "+cmp.Or(now.Node, "no node")+"; see tidings bus status"))
	s.row("Health", cmp.Or(now.Problem, "ready"))
	s.field("Damage", now.Damage)
	s.row("Clients", counted(now.Connections, "connection")+", "+counted(now.Consumers, "consumer"))
	s.row("Destinations", counted(now.Queues, "queue")+", "+counted(now.Subscriptions, "subscription")+", "+counted(now.Topics, "topic"))
	s.row("Messages", fmt.Sprintf("%d (%d in flight, %d delayed)", now.Depth, now.InFlight, now.Delayed))
	if seconds := now.Time.Sub(before.Time).Seconds(); before.Started.Equal(now.Started) && now.Enqueued >= before.Enqueued {
		s.row("Per second", fmt.Sprintf("%.0f in, %.0f acknowledged",
			float64(now.Enqueued-before.Enqueued)/seconds, float64(now.Acknowledged-before.Acknowledged)/seconds))
	}
	s.counters(now.Counters)
	s.field("Reached nobody", when(now.Unmatched > 0, fmt.Sprint(now.Unmatched, "; see tidings doctor")))
	s.row("Disk", humanize.IBytes(uint64(now.DiskBytes))+" used, "+humanize.IBytes(uint64(now.FreeBytes))+" free")
	if s.row(); len(now.Deepest) > 0 {
		s.queues(now.Deepest...)
	}
}
