package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings-mq/tidings/internal/workload"
)

// benchOptions are the flags of `tidings bench`.
type benchOptions struct {
	client workload.AMQP
	naming workload.Naming
	length time.Duration
	json   bool
}

func newBenchCommand() *cobra.Command {
	var o benchOptions
	command := &cobra.Command{
		Use:   "bench [WORKLOAD...]",
		Short: "Measure a broker that speaks AMQP 1.0",
		Long: `Put a load on a running broker, check that every message arrives exactly once,
and print the rate and the latency. The default workloads are sync1, sync16,
pipeline and fanout. The broker must create destinations on demand; the queues
stay behind, empty.

Workloads:
` + describeWorkloads(),
		Example: `  tidings bench
  tidings bench fanout selectors --duration 10s --url amqp://broker.example.com`,
	}
	connection, flags := addConnectFlags(command), command.Flags()
	flags.DurationVar(&o.length, "duration", 3*time.Second, "how long the producers send, after a warm-up of a third of that")
	flags.StringVar(&o.naming.Prefix, "prefix", "", "the start of every destination's name (default bench. and the time)")
	flags.BoolVar(&o.naming.VirtualTopics, "virtual-topics", false, "fan out by virtual topics, as ActiveMQ Classic needs")
	flags.BoolVar(&o.json, "json", false, "print a JSON object for each result")
	command.RunE = func(command *cobra.Command, names []string) error {
		workloads, err := chooseWorkloads(names)
		if o.length <= 0 {
			err = errors.Join(err, fmt.Errorf("--duration is %s, but must be above zero", o.length))
		}
		if err != nil {
			return exitError{err, exitUsage}
		}
		o.client.URL = connection.url
		if o.client.Dialer, err = connection.newDialer(command); err != nil {
			return err
		}
		if o.naming.Prefix == "" {
			o.naming.Prefix = fmt.Sprint("bench.", time.Now().UnixMilli())
		}
		for _, w := range workloads {
			if err := o.measure(command.Context(), w, command.OutOrStdout()); err != nil {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
		}
		return nil
	}
	return command
}

// offered leaves out the workloads that need a JMS client or a say in the broker's configuration.
func offered(w workload.Workload) bool {
	return w.Streams() && w.Layout != workload.Route && !w.TLS && !w.Replicated
}

func describeWorkloads() (text string) {
	for _, w := range workload.Catalog() {
		if offered(w) {
			text += fmt.Sprintf("  %-20s %s\n", w.Name, w.About)
		}
	}
	return text
}

func chooseWorkloads(names []string) (chosen []workload.Workload, err error) {
	if len(names) == 0 {
		names = []string{"sync1", "sync16", "pipeline", "fanout"}
	}
	for _, name := range names {
		w, found := workload.Find(name)
		if !found || !offered(w) {
			return nil, fmt.Errorf("there is no workload %q; `tidings bench --help` lists them", name)
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
}

func (o benchOptions) measure(ctx context.Context, w workload.Workload, out io.Writer) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	o.naming.Prefix += "." + w.Name
	driver, trial := workload.Local(o.client), workload.NewTrial(workload.Plan(w, o.naming))
	if w.Backlog > 0 {
		filled, err := trial.Fill(ctx, driver)
		if err != nil {
			return err
		}
		if err := o.print(out, w.Name+" fill", filled); err != nil {
			return err
		}
		w.Name += " drain"
	}
	if err := trial.Attach(ctx, driver); err != nil {
		return err
	}
	result, err := o.deliver(ctx, w, trial, driver)
	// Closing deletes the durable subscriptions, so it is worth trying after a failure too.
	if closeErr := trial.Close(); err != nil || closeErr != nil {
		return cmp.Or(err, closeErr)
	}
	return o.print(out, w.Name, result)
}

func (o benchOptions) deliver(ctx context.Context, w workload.Workload, trial *workload.Trial, driver workload.Driver) (workload.Result, error) {
	if w.Backlog > 0 {
		return trial.Drain(ctx, driver)
	}
	if _, err := trial.Flow(ctx, driver, o.length/3); err != nil {
		return workload.Result{}, err
	}
	return trial.Flow(ctx, driver, o.length)
}

func (o benchOptions) print(out io.Writer, name string, r workload.Result) error {
	if o.json {
		return json.NewEncoder(out).Encode(map[string]any{
			"workload": name, "messages": r.Messages, "deliveries": r.Deliveries, "perSecond": r.Rate(),
			"p50Microseconds": r.P50.Microseconds(), "p99Microseconds": r.P99.Microseconds(),
		})
	}
	line := fmt.Sprintf("%-20s %9.0f/s %11d deliveries", name, r.Rate(), r.Deliveries)
	if r.P99 > 0 {
		line += fmt.Sprintf("   p50 %-10s p99 %s", r.P50, r.P99)
	}
	_, err := fmt.Fprintln(out, line)
	return err
}
