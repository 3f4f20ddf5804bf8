//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/tidings-mq/tidings/internal/workload"
)

const rabbitConfig = `listeners.tcp.1 = %s
distribution.listener.interface = 127.0.0.1
log.console = true
log.console.level = warning
log.file = false
collect_statistics = none
`

// rabbitCookie is the secret that the nodes of a cluster share.
var rabbitCookie = rand.Text()

// rabbitCommand keeps all of a node's files in its directory, and the port mapper in the first node's process group.
func rabbitCommand(n *node) (*exec.Cmd, error) {
	port := func(address string) string {
		_, port, _ := net.SplitHostPort(address) // It came from a listener.
		return port
	}
	first, script := n.nodes[0], `exec "$0" -noinput`
	if n == first {
		script = "epmd & " + script
	}
	settings := fmt.Appendf(nil, rabbitConfig, n.addresses["amqp"])
	if n.replicated {
		for i, peer := range n.nodes {
			settings = fmt.Appendf(settings, "cluster_formation.classic_config.nodes.%d = %s@localhost\n", i+1, peer.id)
		}
	}
	config := filepath.Join(n.directory, "rabbitmq.conf")
	command := exec.Command("sh", "-c", script, n.program)
	command.Env = append(os.Environ(),
		"PATH="+filepath.Dir(n.program)+":"+os.Getenv("PATH"),
		"HOME="+n.directory,
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+port(first.addresses[clusterListener]),
		"RABBITMQ_DIST_PORT="+port(n.addresses["distribution"]),
		"RABBITMQ_NODENAME="+n.id+"@localhost",
		"RABBITMQ_ALLOW_INPUT=true", // Makes the start script become the broker instead of forking it.
		"RABBITMQ_CONFIG_FILE="+config,
		"RABBITMQ_MNESIA_BASE="+n.directory,
		"RABBITMQ_LOG_BASE="+n.directory,
		"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(n.directory, "plugins"),
	)
	return command, errors.Join(os.WriteFile(config, settings, 0o644),
		os.WriteFile(filepath.Join(n.directory, ".erlang.cookie"), []byte(rabbitCookie), 0o600))
}

// declareQuorumQueues gives each source a queue, behind a fanout exchange if the job has
// a topic, and rewrites the job with RabbitMQ's AMQP 1.0 addresses.
func declareQuorumQueues(_ context.Context, s *server, job *workload.Job) (func() error, error) {
	var queues []string
	declare := func(channel *amqp091.Channel) (err error) {
		exchange := job.Targets[0]
		if exchange.Topic {
			err = channel.ExchangeDeclare(exchange.Name, "fanout", true, true, false, false, nil)
			job.Targets[0].Name = "/exchanges/" + exchange.Name
		}
		for i, source := range job.Sources {
			queue := source.Name + source.Subscription
			queues = append(queues, queue)
			_, declareErr := channel.QueueDeclare(queue, true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
			err = errors.Join(err, declareErr)
			job.Sources[i] = workload.Source{Destination: workload.Destination{Name: "/queues/" + queue}}
			if exchange.Topic {
				err = errors.Join(err, channel.QueueBind(queue, "", exchange.Name, false, nil))
			} else {
				job.Targets[i] = job.Sources[i].Destination
			}
		}
		return err
	}
	remove := func(channel *amqp091.Channel) error {
		for _, queue := range queues {
			if _, err := channel.QueueDelete(queue, false, false, false); err != nil {
				return err
			}
		}
		return nil
	}
	// A node that has failed to join the cluster does not know the queues, and holds no copy of them.
	find := func(channel *amqp091.Channel) error {
		_, err := channel.QueueDeclarePassive(queues[0], true, false, false, false, nil)
		return err
	}
	if err := manageRabbit(s.nodes[0], declare); err != nil {
		return nil, err
	}
	return func() error { return manageRabbit(s.nodes[0], remove) }, s.eachNode(func(n *node) error { return manageRabbit(n, find) })
}

func manageRabbit(n *node, manage func(*amqp091.Channel) error) error {
	connection, err := amqp091.Dial("amqp://" + n.addresses["amqp"])
	if err != nil {
		return err
	}
	defer connection.Close()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	return manage(channel)
}
