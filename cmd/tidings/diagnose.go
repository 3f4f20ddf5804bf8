package main

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/admin/api"
)

func newExplainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "explain DESTINATION [BODY]",
		Short:   "Say where a message would go, and why not elsewhere, without sending it",
		Example: "  tidings explain topic:ep.orders --property type=CREATED\n  tidings explain incoming --property GROUPID:int=120",
		Args:    cobra.RangeArgs(1, 2),
	}
	draft := addDraftFlags(command.Flags())
	return operate(command, func(o *operator, arguments []string) error {
		draft.Destination, draft.Body = arguments[0], strings.Join(arguments[1:], "")
		if _, err := draft.readProperties(); err != nil {
			return exitError{err, exitUsage}
		}
		explanation, err := api.Post[api.Explanation](o.ctx, o.client, "/explain", draft.Draft)
		if err != nil {
			return err
		}
		return o.print(explanation, func(s *sheet) { s.steps(explanation.Steps) })
	})
}

func (s *sheet) steps(steps []api.Step) {
	indents, kept := map[string]string{}, 0
	for _, step := range steps {
		verdict := "no"
		if step.Passes {
			verdict, indents[step.To] = "passes", indents[step.From]+"  "
		}
		if step.Stays {
			verdict = "gets it"
			kept++
		}
		s.row(indents[step.From]+step.To, verdict, step.Reason)
	}
	s.heading(counted(kept, "place") + " would keep the message" + when(kept == 0, ", so it would be lost") + ".")
}

func newTraceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "trace ID",
		Short:   "Say what became of a message, by its message id or correlation id",
		Long:    "Say what became of a message in each queue and subscription. The broker's configuration needs `history`.",
		Example: "  tidings trace order-1042\n  tidings trace ID:shop-35411-1-1:1:1:1:7 --json",
		Args:    cobra.ExactArgs(1),
	}
	return operate(command, func(o *operator, ids []string) error {
		trace := api.Trace{Copies: []api.Copy{}}
		err := o.eachEngine(func(client *api.Client) error {
			part, err := api.Get[api.Trace](o.ctx, client, "/trace", url.Values{"id": ids})
			trace.Copies = append(trace.Copies, part.Copies...)
			trace.Truncated, trace.Dropped = trace.Truncated || part.Truncated, trace.Dropped+part.Dropped
			if part.Since.After(trace.Since) {
				trace.Since = part.Since
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := o.print(trace, func(s *sheet) { s.trace(trace) }); err != nil || len(trace.Copies) > 0 {
			return err
		}
		reach := when(!trace.Since.IsZero(), ", which reaches back to "+clockOf(trace.Since)+",")
		return exitError{fmt.Errorf("the history%s has no message with the id %q", reach, ids[0]), exitNotFound}
	})
}

func (s *sheet) trace(t api.Trace) {
	for _, c := range t.Copies {
		s.line("%s to %s at %s%s", c.ID, c.Destination, clockOf(c.Sent), when(len(c.Fates) == 0, ": it reached nobody"))
		for _, f := range c.Fates {
			s.line("  %s: %s, %s", f.Address, f.Outcome, counted(f.Attempts, "attempt"))
			for _, e := range f.Events {
				s.row("    "+clockOf(e.Time), e.Kind, e.Consumer)
			}
		}
	}
	if t.Truncated {
		s.line("Earlier matches are left out.")
	}
	if t.Dropped > 0 {
		s.line("The history has gaps: %s could not be recorded.", counted(int(t.Dropped), "event"))
	}
}

func newDoctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Look for lost events, idle subscriptions and dead letters, and name each fix",
		Example: "  tidings doctor\n  tidings doctor --idle 24h --json",
		Args:    cobra.NoArgs,
	}
	idle := command.Flags().Duration("idle", time.Hour, "how long a subscription may go without a consumer")
	return operate(command, func(o *operator, _ []string) error {
		findings, err := listAll[api.Finding](o, "/findings", url.Values{"idleSeconds": {fmt.Sprint(int(idle.Seconds()))}})
		if err != nil {
			return err
		}
		findings = withoutRepeats(findings)
		if err := o.print(findings, func(s *sheet) { s.findings(findings) }); err != nil || len(findings) == 0 {
			return err
		}
		return exitError{fmt.Errorf("%s to look at", counted(len(findings), "finding")), exitUnwell}
	})
}

// withoutRepeats drops what several engines have said alike, as of a node that is cut off.
func withoutRepeats(findings []api.Finding) []api.Finding {
	seen := map[api.Finding]bool{}
	return slices.DeleteFunc(findings, func(f api.Finding) (repeat bool) {
		repeat, seen[f] = seen[f], true
		return repeat
	})
}

func (s *sheet) findings(findings []api.Finding) {
	if len(findings) == 0 {
		s.line("Nothing looks wrong.")
	}
	for _, f := range findings {
		s.line("%s: %s %s", f.Severity, f.Code, f.Address)
		s.line("  %s", f.Problem)
		s.line("  Fix: %s", f.Fix)
		s.row()
	}
}
