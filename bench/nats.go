//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings-mq/tidings/internal/workload"
)

const (
	natsStream = "bench"
	natsConfig = `listen: %q
max_payload: 16MB
max_pending: 256MB
jetstream {store_dir: %q, sync_interval: always}
`
	natsCluster = `server_name: %s
cluster {name: bench, listen: %q, routes: ["nats://%s"]}
`
	natsPullBytes = 16 << 20
)

func natsCommand(n *node) (*exec.Cmd, error) {
	config := filepath.Join(n.directory, "nats.conf")
	settings := fmt.Appendf(nil, natsConfig, n.addresses["nats"], n.directory)
	if n.replicated {
		settings = fmt.Appendf(settings, natsCluster, n.id, n.addresses[clusterListener], strings.Join(n.peers(), `", "nats://`))
	}
	return exec.Command(n.program, "--config", config), os.WriteFile(config, settings, 0o644)
}

// declareStream makes one stream for a job, with a durable consumer for each source. The stream
// keeps acknowledged messages, which is less than the other brokers do and NATS's fastest setting.
func declareStream(ctx context.Context, s *server, job *workload.Job) (func() error, error) {
	client := natsClient{s.addresses["nats"]}
	js, err := client.connect(ctx)
	if err != nil {
		return nil, err
	}
	config := jetstream.StreamConfig{Name: natsStream, AllowAtomicPublish: true, Replicas: s.size()}
	for _, target := range job.Targets {
		config.Subjects = append(config.Subjects, target.Name)
	}
	stream, err := createStream(ctx, s, js, config)
	for i := 0; err == nil && i < len(job.Sources); i++ {
		consumer := jetstream.ConsumerConfig{Durable: strconv.Itoa(i), MaxAckPending: -1}
		if len(job.Targets) > 1 {
			consumer.FilterSubject = job.Sources[i].Name
		}
		_, err = stream.CreateConsumer(ctx, consumer)
	}
	js.Conn().Close()
	return func() error {
		js, err := client.connect(ctx)
		if err != nil {
			return err
		}
		return js.DeleteStream(ctx, natsStream)
	}, err
}

// createStream waits until a new cluster can place the stream, and has clients dial its leader.
func createStream(ctx context.Context, s *server, js jetstream.JetStream, config jetstream.StreamConfig) (stream jetstream.Stream, err error) {
	err = s.nodes[0].process.await(ctx, func() error {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		stream, err = js.CreateStream(attempt, config)
		return err
	})
	for _, n := range s.nodes {
		if err == nil && s.replicated && n.id == stream.CachedInfo().Cluster.Leader {
			s.addresses = n.addresses
		}
	}
	return stream, err
}

// A natsClient is a workload.Client for the stream that declareStream makes.
type natsClient struct{ address string }

func (c natsClient) connect(ctx context.Context) (jetstream.JetStream, error) {
	connection, err := nats.Connect(c.address, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, connection.Close)
	return jetstream.New(connection)
}

func (natsClient) Batch() int { return workload.Window }

func (c natsClient) Producer(ctx context.Context, job *workload.Job) (workload.Producer, error) {
	js, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return natsProducer{js.Conn(), job}, nil
}

type natsProducer struct {
	connection *nats.Conn
	job        *workload.Job
}

// Send publishes several bodies as one atomic batch, which the server syncs once and confirms at its last message.
func (p natsProducer) Send(ctx context.Context, first int64, bodies [][]byte) error {
	message := &nats.Msg{}
	if len(bodies) > 1 {
		message.Header = nats.Header{"Nats-Batch-Id": {rand.Text()}}
	}
	for i, body := range bodies {
		message.Subject, message.Data = p.job.Targets[p.job.Target(first+int64(i))].Name, body
		if message.Header != nil {
			message.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
		if i == len(bodies)-1 {
			break
		}
		if err := p.connection.PublishMsg(message); err != nil {
			return err
		}
	}
	if message.Header != nil {
		message.Header.Set("Nats-Batch-Commit", "1")
	}
	return p.confirm(ctx, message)
}

func (p natsProducer) confirm(ctx context.Context, last *nats.Msg) error {
	reply, err := p.connection.RequestMsgWithContext(ctx, last)
	if err != nil {
		return err
	}
	var answer struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return err
	}
	if answer.Error != nil {
		return answer.Error
	}
	return nil
}

func (p natsProducer) Close(context.Context) error {
	p.connection.Close()
	return nil
}

func (c natsClient) Consumer(ctx context.Context, job *workload.Job, connection int, inbox *workload.Inbox) (func() error, error) {
	js, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, source := range job.Connections[connection] {
		consumer, err := js.Consumer(ctx, natsStream, strconv.Itoa(source))
		if err != nil {
			return nil, err
		}
		_, err = consumer.Consume(func(message jetstream.Msg) {
			inbox.Receive(source, message.Data())
			if err := message.Ack(); err != nil {
				inbox.Fail(err)
			}
		}, jetstream.PullMaxMessages(max(2, min(1000, natsPullBytes/job.BodyBytes))))
		if err != nil {
			return nil, err
		}
	}
	return func() error {
		defer js.Conn().Close()
		return js.Conn().Flush()
	}, nil
}
