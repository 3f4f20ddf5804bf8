//go:build linux

// Bench measures Tidings beside ActiveMQ Classic, Artemis, RabbitMQ and NATS, on
// loopback, with every broker syncing before it confirms. bench/README.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidings-mq/tidings/internal/workload"
)

type options struct {
	arguments []string
	brokers   []broker
	clients   []client
	workloads []workload.Workload

	length    time.Duration
	repeats   int
	jvmWarmUp time.Duration
	rate      int
	backlog   int64

	artemisJournal string
	binary         string
	out            string
	scratch        string
	keep           bool
	profile        bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, arguments []string, stdout, stderr io.Writer) error {
	o, err := parseOptions(arguments, stderr)
	if err != nil {
		return err
	}
	lab, err := openLab(ctx, o, log.New(stderr, "", log.Ltime))
	if err != nil {
		return err
	}
	defer lab.close()
	for _, w := range o.workloads {
		if err := errors.Join(lab.compare(ctx, w), lab.report.save(o.out)); err != nil {
			return err
		}
	}
	if err := lab.report.writeMarkdown(stdout); err != nil {
		return err
	}
	if lab.failures > 0 {
		return fmt.Errorf("%d cells failed; the processes' logs are in %s", lab.failures, o.out)
	}
	return nil
}

func parseOptions(arguments []string, stderr io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	brokerNames := flags.String("brokers", names(brokers, brokerName), "the brokers to measure")
	clientNames := flags.String("clients", names(clients, clientName), "the clients to measure through")
	workloadNames := flags.String("workloads", "main", "main, wide, or any of "+names(workload.Catalog(), workloadName))
	seconds := flags.Float64("seconds", 2, "how long the producers send in each run")
	flags.IntVar(&o.repeats, "repeats", 3, "runs of each cell")
	flags.DurationVar(&o.jvmWarmUp, "jvm-warm-up", 20*time.Second, "the longest wait, under load, for JVMs to stop compiling before a run")
	flags.IntVar(&o.rate, "rate", 0, "messages a second in the latency workload (default half the best peer's rate in sync16)")
	flags.Int64Var(&o.backlog, "backlog", 0, "messages in a backlog (default what the workload says)")
	flags.StringVar(&o.artemisJournal, "artemis-journal", "ASYNCIO", "ASYNCIO (needs libaio), NIO or MAPPED")
	flags.StringVar(&o.binary, "binary", "", "the tidings binary (default built from this checkout)")
	flags.StringVar(&o.out, "out", filepath.Join("bench", "results"), "the directory for results, logs and profiles")
	flags.StringVar(&o.scratch, "scratch", os.TempDir(), "where brokers keep their data; it must be on the disk to measure")
	flags.BoolVar(&o.keep, "keep", false, "keep the earlier results in -out for cells that are not measured again")
	flags.BoolVar(&o.profile, "profile", false, "after each cell of Tidings, run it once more and write CPU profiles")
	if err := flags.Parse(arguments); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; separate names with commas", flags.Arg(0))
	}
	if *seconds <= 0 || o.repeats < 1 || o.rate < 0 || o.backlog < 0 {
		return o, errors.New("-seconds and -repeats must be above zero, and -rate and -backlog not below it")
	}
	o.arguments = arguments
	o.length = time.Duration(*seconds * float64(time.Second))

	sets := strings.NewReplacer("main", names(workload.Main(), workloadName), "wide", names(workload.Wide(), workloadName))
	var problems [3]error
	o.brokers, problems[0] = pick("-brokers", *brokerNames, brokers, brokerName)
	o.clients, problems[1] = pick("-clients", *clientNames, clients, clientName)
	o.workloads, problems[2] = pick("-workloads", sets.Replace(*workloadNames), workload.Catalog(), workloadName)
	return o, errors.Join(problems[:]...)
}

func brokerName(b broker) string              { return b.name }
func clientName(c client) string              { return c.name }
func workloadName(w workload.Workload) string { return w.Name }

func names[T any](all []T, name func(T) string) string {
	var list []string
	for _, item := range all {
		list = append(list, name(item))
	}
	return strings.Join(list, ",")
}

// pick returns the items of all that a comma-separated list names.
func pick[T any](option, list string, all []T, name func(T) string) (picked []T, err error) {
	for wanted := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(all, func(item T) bool { return strings.EqualFold(name(item), strings.TrimSpace(wanted)) })
		if i < 0 {
			return nil, fmt.Errorf("%s: %q is not one of %s", option, wanted, names(all, name))
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}
