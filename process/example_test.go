package process_test

import (
	"context"
	"fmt"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/examples/demo"
	"github.com/tidings-mq/tidings/listener"
	"github.com/tidings-mq/tidings/process"
)

// Each order ships once it has two items.
func Example() {
	url, stop := demo.StartBroker("subscriptions: {fulfilment: {topic: /my/orders, suppressible: true, correlate: GROUPID}}")
	defer stop()

	type basket = process.Instance[[]string]
	add := func(ctx context.Context, in *basket, m *tidings.Message) error {
		if in.State = append(in.State, string(m.Body)); len(in.State) < 2 {
			return nil
		}
		in.End()
		return listener.Send(ctx, tidings.Queue("shipments"), tidings.Text(fmt.Sprint(in.Key, in.State)))
	}
	workers := &listener.Container{Application: "warehouse", URL: url}
	workers.Add(process.Definition[[]string]{
		Name: "fulfilment",
		Start: func(ctx context.Context, in *basket, m *tidings.Message) error {
			in.Subscribe(process.Equals("GROUPID", m.Property("GROUPID")))
			return add(ctx, in, m)
		},
		Step: add,
	}.Listener())
	ctx := context.Background()
	demo.Check(workers.Start(ctx))

	shop, err := tidings.Dial(ctx, url)
	demo.Check(err)
	defer shop.Close()
	for i, item := range []string{"kettle", "lamp", "tea", "bulb"} {
		demo.Check(shop.Send(ctx, tidings.Topic("my/orders"), tidings.Text(item).With("GROUPID", 101+i%2)))
	}
	demo.Print(ctx, shop, tidings.Queue("shipments"), 2)
	demo.Check(workers.Drain(ctx))
	// Output:
	// 101[kettle tea]
	// 102[lamp bulb]
}

func ExampleEquals() {
	fmt.Println(process.Equals("customer", "O'Neill"))
	// Output: customer = 'O''Neill'
}
