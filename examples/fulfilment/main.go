// Command fulfilment shows a correlated process: one instance for each order, which
// gathers the order's items however they are mixed with those of others, and
// gives up on an order that stays incomplete. It brings its own broker:
//
//	go run ./examples/fulfilment
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/examples/demo"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/process"
)

const configuration = `
subscriptions:
  fulfilment: {topic: /my/orders, suppressible: true, correlate: GROUPID}
`

var orders, shipments = tidings.Topic("my/orders"), tidings.Queue("shipments")

// An order is an instance whose state is the items so far.
type order = process.Instance[[]string]

func start(ctx context.Context, in *order, m *tidings.Message) error {
	in.Subscribe(process.Equals("GROUPID", m.Property("GROUPID")))
	return addItem(ctx, in, m)
}

func addItem(ctx context.Context, in *order, m *tidings.Message) error {
	in.State = append(in.State, string(m.Body))
	if items, _ := tidings.Property[int](m, "items"); len(in.State) == items {
		return finish(ctx, in, "ships with")
	}
	in.SetTimeout(2 * time.Second)
	return nil
}

func giveUp(ctx context.Context, in *order) error { return finish(ctx, in, "timed out with") }

func finish(ctx context.Context, in *order, outcome string) error {
	in.End()
	return listener.Send(ctx, shipments, tidings.Text(fmt.Sprintf("Order %s %s %v", in.Key, outcome, in.State)))
}

func main() {
	ctx := context.Background()
	url, stop := demo.StartBroker(configuration)
	defer stop()
	conn, err := tidings.Dial(ctx, url)
	demo.Check(err)
	defer conn.Close()
	for _, line := range []struct {
		order int
		item  string
	}{{101, "kettle"}, {102, "lamp"}, {103, "rug"}, {102, "bulb"}, {101, "tea"}} {
		demo.Check(conn.Send(ctx, orders, tidings.Text(line.item).With("GROUPID", line.order).With("items", 2)))
	}

	workers := &listener.Container{Application: "warehouse", URL: url}
	workers.Add(process.Definition[[]string]{
		Name: "fulfilment", Concurrency: 4, Start: start, Step: addItem, Timeout: giveUp,
	}.Listener())
	demo.Check(workers.Start(ctx))
	demo.Print(ctx, conn, shipments, 3)
	demo.Check(workers.Drain(ctx))
}
