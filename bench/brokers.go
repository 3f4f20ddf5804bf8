//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidings-mq/tidings/internal/workload"
)

const (
	tidingsName   = "tidings"
	natsVersion   = "2.15.3"
	rabbitVersion = "4.2.5"
)

// A broker describes how to install, start and address one product.
type broker struct {
	name, about string
	jvm         bool
	// clients are those it is measured through, the one it does best with first.
	clients []string
	// virtualTopics are the clients that get Groups from virtual topics.
	virtualTopics []string
	// listeners name the addresses it needs. It is ready when /readyz answers at "http",
	// or without that, when all of them accept a connection.
	listeners []string
	// replicates says that it is measured on three nodes too. Those are started afresh for each
	// turn, unless it is slowToCluster.
	replicates, slowToCluster bool

	supports func(*workload.Workload) bool
	// install returns what command needs to find the program.
	install func(*lab, context.Context) (string, error)
	command func(*node) (*exec.Cmd, error)
	// declare, if set, makes a job's destinations and may rename them. Undo deletes them.
	declare func(context.Context, *server, *workload.Job) (undo func() error, err error)
}

var brokers = []broker{
	{
		name: tidingsName, about: "Tidings with its defaults",
		clients:       []string{"go", "openwire", "qpid", "stomp", "container", processName, "watched", "send", "openwire-to-qpid", "qpid-to-openwire"},
		virtualTopics: []string{"openwire", "stomp"},
		listeners:     []string{"openwire", "amqp", "stomp", "http"},
		replicates:    true,
		supports:      func(*workload.Workload) bool { return true },
		install:       (*lab).buildTidings, command: tidingsCommand,
	},
	{
		name: "classic", about: "ActiveMQ Classic 6.3.3, KahaDB syncing always", jvm: true,
		clients:       []string{"openwire", "qpid", "stomp"},
		virtualTopics: []string{"openwire", "qpid", "stomp"},
		listeners:     []string{"openwire", "amqp", "stomp"},
		supports:      forClassic,
		install:       javaModule("classic"), command: classicCommand,
	},
	{
		name: "artemis", about: "Artemis 2.57.0, journal with datasync", jvm: true,
		clients:       []string{"core", "openwire", "qpid", "go", "stomp"},
		virtualTopics: []string{"openwire"},
		listeners:     []string{"core", "openwire", "amqp", "stomp"},
		supports:      forPeers,
		install:       javaModule("artemis"), command: artemisCommand,
	},
	{
		name: "rabbitmq", about: "RabbitMQ " + rabbitVersion + ", quorum queues",
		clients:    []string{"go"},
		listeners:  []string{"amqp", "distribution"},
		replicates: true, slowToCluster: true,
		supports: forPeersWithoutJMS,
		install:  (*lab).installRabbitMQ, command: rabbitCommand, declare: declareQuorumQueues,
	},
	{
		name: "nats", about: "NATS " + natsVersion + ", JetStream syncing always, atomic batches, never deleting",
		clients:    []string{"nats"},
		listeners:  []string{"nats"},
		replicates: true,
		supports:   forPeersWithoutJMS,
		install:    (*lab).installNATS, command: natsCommand, declare: declareStream,
	},
}

// forPeers leaves out the workloads that compare Tidings with itself.
func forPeers(w *workload.Workload) bool {
	return !w.Configured() && w.Width <= 1000 && w.Backlog <= 1_000_000
}

// forClassic leaves out durable selectors: with 1,000 of them, 400 sends take Classic over half a minute.
func forClassic(w *workload.Workload) bool { return forPeers(w) && !w.Durable }

func forPeersWithoutJMS(w *workload.Workload) bool {
	return forPeers(w) && w.Plain() && w.Layout != workload.Subscribers
}

func javaModule(module string) func(*lab, context.Context) (string, error) {
	return func(l *lab, ctx context.Context) (string, error) { return l.buildJava(ctx, module) }
}

func tidingsCommand(n *node) (*exec.Cmd, error) {
	config := filepath.Join(n.directory, "tidings.yaml")
	arguments := []string{"serve", "--data", filepath.Join(n.directory, "data"), "--config", config}
	for _, listener := range n.listeners {
		address := n.addresses[listener]
		if n.tls && listener == "http" {
			address = "tcp://" + address
		}
		arguments = append(arguments, "--"+listener, address)
	}
	if n.replicated {
		arguments = append(arguments, "--node", n.id, "--bus", n.addresses[clusterListener], "--peers", strings.Join(n.peers(), ","))
	}
	if n.lab.profile {
		arguments = append(arguments, "--pprof")
	}
	secure := fmt.Sprintf("tls: {certificate: %q, key: %q}\n", n.lab.identity.certificate, n.lab.identity.key)
	return exec.Command(n.program, arguments...), os.WriteFile(config, []byte(routes()+processes()+n.either("", secure)), 0o644)
}

// routes is the configuration that the Route workloads need.
func routes() string {
	config := "routes:\n"
	for _, w := range workload.Catalog() {
		if w.Layout != workload.Route {
			continue
		}
		job := workload.Plan(w, workload.Naming{Prefix: prefix(w, 0)})
		var queues []string
		for _, source := range job.Sources {
			queues = append(queues, "queue:"+source.Name)
		}
		config += fmt.Sprintf("  - from: queue:%s\n    to: [%s]\n", job.Targets[0].Name, strings.Join(queues, ", "))
	}
	return config
}

// processes is the configuration that the Process workloads need.
func processes() string {
	config := "subscriptions:\n"
	for _, w := range workload.Catalog() {
		if w.Layout == workload.Process {
			source := workload.Plan(w, workload.Naming{Prefix: prefix(w, 0)}).Sources[0]
			config += fmt.Sprintf("  %s: {topic: %s, suppressible: true, correlate: %s}\n", source.Subscription, source.Name, workload.KeyProperty)
		}
	}
	return config
}

// prefix names the destinations of the numbered run. Those that are configured ahead stay the same.
func prefix(w workload.Workload, run int) string {
	if w.Configured() {
		return "bench." + w.Name
	}
	return fmt.Sprintf("bench.%s.r%d", w.Name, run)
}

func classicCommand(n *node) (*exec.Cmd, error) {
	const options = "?socketBufferSize=1048576&ioBufferSize=65536"
	return n.lab.javaCommand(n.program, "Classic", n.directory,
		n.either("tcp://", "ssl://")+n.addresses["openwire"]+options,
		n.either("amqp://", "amqp+ssl://")+n.addresses["amqp"]+options,
		"stomp://"+n.addresses["stomp"]+options)
}

func artemisCommand(n *node) (*exec.Cmd, error) {
	secure := n.either("", ";sslEnabled=true;keyStorePath="+n.lab.identity.keyStore+";keyStorePassword="+storePassword)
	acceptor := func(protocol, options string) string {
		return fmt.Sprintf("tcp://%s?protocols=%s;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576;useEpoll=true%s",
			n.addresses[protocol], strings.ToUpper(protocol), options+secure)
	}
	return n.lab.javaCommand(n.program, "Artemis", n.directory,
		n.lab.artemisJournal, strconv.FormatInt(n.lab.report.Machine.Sync.Nanoseconds(), 10),
		acceptor("core", ""),
		acceptor("amqp", ";amqpCredits=1000;amqpLowCredits=300"),
		acceptor("stomp", ";anycastPrefix=/queue/;multicastPrefix=/topic/"),
		acceptor("openwire", ";supportAdvisory=false;virtualTopicConsumerWildcards=Consumer.*.%3E%3B2"))
}
