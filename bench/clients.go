//go:build linux

package main

import (
	"slices"

	"github.com/tidings-mq/tidings/internal/workload"
)

// A client is the library, or the two libraries, through which a broker is measured.
type client struct {
	name, about string
	jvm         bool
	// onlyVirtualTopics says that it has no other way to form Groups.
	onlyVirtualTopics bool
	supports          func(*workload.Workload) bool
	producer          func(*server) workload.Driver
	consumer          func(*server) workload.Driver
}

// processName is the client that runs the Process workloads, and no others.
const processName = "process"

var clients = []client{
	{name: "openwire", about: "ActiveMQ client 6.3.3", jvm: true, supports: anyWorkload, producer: openwire, consumer: openwire},
	{name: "qpid", about: "Qpid JMS 2.10.0", jvm: true, supports: withoutXA, producer: qpid, consumer: qpid},
	{name: "core", about: "Artemis's own JMS client", jvm: true, supports: anyWorkload, producer: core, consumer: core},
	{name: "go", about: "the Tidings Go client, over AMQP 1.0", supports: (*workload.Workload).Streams, producer: amqp, consumer: amqp},
	{name: "container", about: "the Go client, receiving in a listener container", supports: only("pipeline", "fanout"), producer: amqp, consumer: container},
	{name: processName, about: "the Go client, receiving through the process package", supports: anyWorkload, producer: amqp, consumer: steps},
	{name: "watched", about: "the Go client, with metrics and console polled every second", supports: only("pipeline"), producer: amqp, consumer: watched},
	{name: "send", about: "sending lines by `tidings send --file`, receiving by the Go client", supports: only("pipeline"), producer: send, consumer: send},
	{name: "nats", about: "nats.go", supports: (*workload.Workload).Streams, producer: natsGo, consumer: natsGo},
	{name: "stomp", about: "a lean STOMP 1.2 client", onlyVirtualTopics: true, supports: forSTOMP, producer: stomp, consumer: stomp},
	{name: "openwire-to-qpid", about: "sending by one, receiving by the other", jvm: true, supports: only("pipeline"), producer: openwire, consumer: qpid},
	{name: "qpid-to-openwire", about: "the reverse", jvm: true, supports: only("pipeline"), producer: qpid, consumer: openwire},
}

func anyWorkload(*workload.Workload) bool { return true }

func withoutXA(w *workload.Workload) bool { return w.Sending != workload.TwoPhase }

func only(names ...string) func(*workload.Workload) bool {
	return func(w *workload.Workload) bool { return slices.Contains(names, w.Name) }
}

func forSTOMP(w *workload.Workload) bool {
	return w.Streams() && w.Plain() && w.Width <= w.Consumers
}

func openwire(s *server) workload.Driver {
	const options = "?jms.watchTopicAdvisories=false&jms.copyMessageOnSend=false"
	return jmsDriver{s.lab.jvmSocket(), "openwire", s.either("tcp://", "ssl://") + s.addresses["openwire"] + options}
}

func qpid(s *server) workload.Driver {
	return jmsDriver{s.lab.jvmSocket(), "qpid", s.amqpURL()}
}

func core(s *server) workload.Driver {
	return jmsDriver{s.lab.jvmSocket(), "core", "tcp://" + s.addresses["core"] + s.either("", "?sslEnabled=true")}
}

func amqp(s *server) workload.Driver {
	client := workload.AMQP{URL: s.amqpURL()}
	if s.tls {
		client.Dialer.TLS = s.lab.identity.client
	}
	return workload.Local(client)
}

func container(s *server) workload.Driver {
	return workload.Local(containerClient{workload.AMQP{URL: s.amqpURL()}})
}

func steps(s *server) workload.Driver {
	return workload.Local(&stepClient{AMQP: workload.AMQP{URL: s.amqpURL()}})
}

func watched(s *server) workload.Driver {
	return workload.Local(watchedClient{workload.AMQP{URL: s.amqpURL()}, s.addresses["http"]})
}

func send(s *server) workload.Driver { return workload.Local(newSendClient(s.program, s.amqpURL())) }

func (s *server) amqpURL() string { return s.either("amqp://", "amqps://") + s.addresses["amqp"] }

func natsGo(s *server) workload.Driver { return workload.Local(natsClient{s.addresses["nats"]}) }
func stomp(s *server) workload.Driver  { return workload.Local(stompClient{s.addresses["stomp"]}) }
