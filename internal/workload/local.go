package workload

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Window is how many sends a pipelining client without transactions has in flight.
const Window = 256

// A Client is a Go client of some broker. Local makes a Driver of it.
// Ending the context that opened a connection must close that connection.
type Client interface {
	// Batch is how many messages a pipelining Producer is given at a time.
	Batch() int
	// Producer opens one producer connection.
	Producer(ctx context.Context, job *Job) (Producer, error)
	// Consumer opens one connection that feeds inbox from the sources in job.Connections[connection].
	// It returns once they are subscribed, with a function that does what Consumers.Close says.
	Consumer(ctx context.Context, job *Job, connection int, inbox *Inbox) (detach func() error, err error)
}

// A Producer is one connection that sends. It belongs to one goroutine.
type Producer interface {
	// Send sends messages numbered from first, and may not keep the bodies. Unless the
	// Job is Pipelined it gets one body, and waits for the confirmation.
	Send(ctx context.Context, first int64, bodies [][]byte) error
	// Close waits for outstanding confirmations and disconnects.
	Close(ctx context.Context) error
}

// Local drives a Client from goroutines of this process.
func Local(client Client) Driver { return local{client} }

type local struct{ client Client }

func (l local) Produce(ctx context.Context, job *Job, first int64) (Producers, error) {
	group, ctx := errgroup.WithContext(ctx)
	p := &localProducers{job: job, group: group, failure: ctx, first: first, next: first}
	p.changed.L = &p.mutex
	context.AfterFunc(ctx, p.halt)
	batch := 1
	if job.Sending == Pipelined {
		batch = l.client.Batch()
	}
	for range job.Producers {
		producer, err := l.client.Producer(ctx, job)
		if err != nil {
			return nil, err
		}
		group.Go(func() error { return p.run(ctx, producer, batch) })
	}
	return p, nil
}

type localProducers struct {
	job     *Job
	group   *errgroup.Group
	failure context.Context // ends with the first producer's error
	first   int64

	mutex       sync.Mutex // guards the rest
	changed     sync.Cond
	start       time.Time // of the first Allow
	next, limit int64
	halted      bool
}

func (p *localProducers) Allow(limit int64) (int64, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.start.IsZero() {
		p.start = time.Now()
	}
	p.limit = limit
	p.changed.Broadcast()
	return p.next, context.Cause(p.failure)
}

func (p *localProducers) Stop() (int64, error) {
	p.halt()
	err := p.group.Wait()
	return p.next, err
}

func (p *localProducers) halt() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.halted = true
	p.changed.Broadcast()
}

// take waits for up to most numbers. It returns none once the producers are halted.
func (p *localProducers) take(most int) (first int64, count int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.next >= p.limit && !p.halted {
		p.changed.Wait()
	}
	if p.halted {
		return 0, 0
	}
	first, count = p.next, int(min(int64(most), p.limit-p.next))
	p.next += int64(count)
	return first, count
}

func (p *localProducers) run(ctx context.Context, producer Producer, batch int) error {
	bodies := make([][]byte, batch)
	for i := range bodies {
		bodies[i] = newBody(p.job.BodyBytes)
	}
	for {
		first, count := p.take(batch)
		if count == 0 {
			return producer.Close(ctx)
		}
		sent := p.awaitTurn(first)
		for i, body := range bodies[:count] {
			stamp(body, first+int64(i), sent)
		}
		if err := producer.Send(ctx, first, bodies[:count]); err != nil {
			return err
		}
	}
}

// awaitTurn returns the time from which a message's latency counts. At a fixed rate, a
// late message counts from when it was due, or a stall would hide the sends it held up.
func (p *localProducers) awaitTurn(number int64) time.Time {
	if p.job.Rate > 0 {
		due := p.start.Add(time.Duration(number-p.first) * time.Second / time.Duration(p.job.Rate))
		early := time.Until(due)
		if early <= 0 {
			return due
		}
		time.Sleep(early)
	}
	return time.Now()
}

// An Inbox gathers what one consumer connection receives. It is goroutine-safe.
type Inbox struct {
	model  []byte
	detach func() error

	mutex    sync.Mutex // guards the rest
	receipts []Receipt
	failure  error
}

// Receive records a delivery from Job.Sources[source]. It does not keep body.
func (in *Inbox) Receive(source int, body []byte) {
	receipt := inspect(source, body, in.model)
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.receipts = append(in.receipts, receipt)
}

// Fail ends the Trial with err, unless the consumers are already closing.
func (in *Inbox) Fail(err error) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.failure == nil {
		in.failure = err
	}
}

type localConsumers []*Inbox

func (l local) Consume(ctx context.Context, job *Job) (Consumers, error) {
	var (
		consumers localConsumers
		group     errgroup.Group
	)
	model := newBody(job.BodyBytes)
	for connection := range job.Connections {
		inbox := &Inbox{model: model}
		consumers = append(consumers, inbox)
		group.Go(func() (err error) {
			inbox.detach, err = l.client.Consumer(ctx, job, connection, inbox)
			return err
		})
	}
	return consumers, group.Wait()
}

func (c localConsumers) Collect(into []Receipt) (_ []Receipt, err error) {
	for _, inbox := range c {
		inbox.mutex.Lock()
		into = append(into, inbox.receipts...)
		inbox.receipts = inbox.receipts[:0]
		err = errors.Join(err, inbox.failure)
		inbox.mutex.Unlock()
	}
	return into, err
}

func (c localConsumers) Close() (err error) {
	for _, inbox := range c {
		err = errors.Join(err, inbox.detach())
	}
	return err
}
