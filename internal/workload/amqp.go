package workload

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/tidings-mq/tidings"
)

const (
	receiveBatch = 256
	// prefetchBytes bounds what a broker may send ahead to one consumer.
	prefetchBytes = 64 << 20
)

// AMQP is a Client for any AMQP 1.0 broker, on the Tidings Go client. It runs the workloads that are Streams.
type AMQP struct {
	URL    string
	Dialer tidings.Dialer
	// Decode, if set, appends the body that a received one stands for.
	Decode func(into, received []byte) ([]byte, error)
}

// Batch is part of the Window, so that the window slides.
func (AMQP) Batch() int { return Window / 4 }

func (a AMQP) dial(ctx context.Context) (*tidings.Conn, error) {
	a.Dialer.ReconnectFor = -1 // A broken socket must fail the Trial.
	conn, err := a.Dialer.Dial(ctx, a.URL)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

// ForClient returns d as the Go client names it.
func (d Destination) ForClient() tidings.Destination {
	if d.Topic {
		return tidings.Topic(d.Name)
	}
	return tidings.Queue(d.Name)
}

// Producer implements Client.
func (a AMQP) Producer(ctx context.Context, job *Job) (Producer, error) {
	conn, err := a.dial(ctx)
	p := &amqpProducer{conn: conn, job: job, message: &tidings.Message{NonPersistent: job.NonPersistent}}
	for i := range job.Properties {
		name := "property" + strconv.Itoa(i)
		p.message.With(name, name)
	}
	return p, err
}

type amqpProducer struct {
	conn    *tidings.Conn
	job     *Job
	message *tidings.Message
	window  [Window]*tidings.Confirmation // a ring
	sent    int
}

func (p *amqpProducer) Send(ctx context.Context, first int64, bodies [][]byte) error {
	for i, body := range bodies {
		number := first + int64(i)
		p.compose(number, body)
		to := p.job.Targets[p.job.Target(number)].ForClient()
		if p.job.Sending == Confirmed {
			return p.conn.Send(ctx, to, p.message)
		}
		slot := &p.window[p.sent%Window]
		if *slot != nil {
			if err := (*slot).Wait(ctx); err != nil {
				return err
			}
		}
		*slot = p.conn.SendAsync(ctx, to, p.message)
		p.sent++
	}
	return nil
}

func (p *amqpProducer) compose(number int64, body []byte) {
	const priorities = 10
	p.message.Body = body
	if p.job.Selector != "" {
		index := number % int64(p.job.Width)
		p.message.With(KeyProperty, int32(index)).With("REGION", fmt.Sprintf("r%d.north", index))
	}
	if p.job.Instances > 0 {
		p.message.With(KeyProperty, int32(number%p.job.Instances))
	}
	if p.job.MessageGroups > 0 {
		p.message.Group = strconv.FormatInt(number%int64(p.job.MessageGroups), 10)
	}
	if p.job.Priorities {
		p.message.Priority = new(int(number % priorities))
	}
	if delay := p.job.delay(); delay > 0 {
		p.message.DeliverAt = time.Now().Add(delay)
	}
}

func (p *amqpProducer) Close(ctx context.Context) error {
	for _, confirmation := range p.window[:min(p.sent, Window)] {
		if err := confirmation.Wait(ctx); err != nil {
			return err
		}
	}
	return p.conn.Close()
}

// Consumer implements Client.
func (a AMQP) Consumer(ctx context.Context, job *Job, connection int, inbox *Inbox) (func() error, error) {
	if job.Durable {
		a.Dialer.ClientID = rand.Text()
	}
	conn, err := a.dial(ctx)
	if err != nil {
		return nil, err
	}
	durable := map[int]*tidings.Consumer{}
	for _, index := range job.Connections[connection] {
		source := job.Sources[index]
		consumer, err := conn.Subscribe(ctx, tidings.Subscription{
			From: source.ForClient(), Selector: source.Selector,
			Name: source.Subscription, Durable: source.Subscription != "", Shared: source.Shared,
			Prefetch: min(tidings.DefaultPrefetch, prefetchBytes/job.BodyBytes),
		})
		if err != nil {
			return nil, err
		}
		if source.Subscription != "" {
			durable[index] = consumer
		}
		go func() { inbox.Fail(a.receiveAll(ctx, consumer, index, inbox)) }()
	}
	return func() (err error) {
		for index, consumer := range durable {
			if err = errors.Join(err, consumer.Close()); err == nil && job.LastToLeave(connection, index) {
				err = conn.Unsubscribe(ctx, job.Sources[index].Subscription, "")
			}
		}
		return errors.Join(err, conn.Close())
	}, nil
}

// receiveAll runs until the consumer ends, and says why it did.
func (a AMQP) receiveAll(ctx context.Context, consumer *tidings.Consumer, source int, inbox *Inbox) (err error) {
	var batch []*tidings.Delivery
	var body []byte
	for {
		if batch, err = consumer.ReceiveBatch(ctx, batch[:0], receiveBatch); err != nil {
			return err
		}
		for _, delivery := range batch {
			if a.Decode == nil {
				body = delivery.Body
			} else if body, err = a.Decode(body[:0], delivery.Body); err != nil {
				return err
			}
			inbox.Receive(source, body)
			delivery.Ack()
		}
	}
}
