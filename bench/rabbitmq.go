//go:build linux

package main

import (
	"context"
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

// rabbitCommand keeps all of a node's files in its directory, and its port mapper in its process group.
func rabbitCommand(s *server) (*exec.Cmd, error) {
	port := func(listener string) string {
		_, port, _ := net.SplitHostPort(s.addresses[listener]) // It came from a listener.
		return port
	}
	config := filepath.Join(s.directory, "rabbitmq.conf")
	command := exec.Command("sh", "-c", `epmd & exec "$0" -noinput`, s.program)
	command.Env = append(os.Environ(),
		"PATH="+filepath.Dir(s.program)+":"+os.Getenv("PATH"),
		"HOME="+s.directory,
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+port("epmd"),
		"RABBITMQ_DIST_PORT="+port("distribution"),
		"RABBITMQ_NODENAME=bench@localhost",
		"RABBITMQ_ALLOW_INPUT=true", // Makes the start script become the broker instead of forking it.
		"RABBITMQ_CONFIG_FILE="+config,
		"RABBITMQ_MNESIA_BASE="+s.directory,
		"RABBITMQ_LOG_BASE="+s.directory,
		"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(s.directory, "plugins"),
	)
	return command, os.WriteFile(config, fmt.Appendf(nil, rabbitConfig, s.addresses["amqp"]), 0o644)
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
	return func() error { return manageRabbit(s, remove) }, manageRabbit(s, declare)
}

func manageRabbit(s *server, manage func(*amqp091.Channel) error) error {
	connection, err := amqp091.Dial("amqp://" + s.addresses["amqp"])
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
