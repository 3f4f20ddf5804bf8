package listener_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/examples/demo"
	"github.com/tidings-mq/tidings/listener"
)

type Order struct{ Number int }

func ExampleReply() {
	url, stop := demo.StartBroker("")
	defer stop()

	container := &listener.Container{Application: "shop", URL: url}
	container.Add(listener.Listener{
		Name:       "quotes",
		Activation: listener.Activation{Destination: tidings.Queue("quotes")},
		Handler: listener.Func(func(ctx context.Context, order Order) error {
			return listener.Reply(ctx, tidings.Text(fmt.Sprintf("order %d ships today", order.Number)))
		}),
	})
	ctx := context.Background()
	demo.Check(container.Start(ctx))

	conn, err := tidings.Dial(ctx, url)
	demo.Check(err)
	defer conn.Close()
	reply, err := conn.Request(ctx, tidings.Queue("quotes"), tidings.Text(`{"Number": 7}`))
	demo.Check(err)
	fmt.Println(string(reply.Body))

	demo.Check(container.Drain(ctx))
	// Output: order 7 ships today
}

func Example() {
	url, stop := demo.StartBroker("subscriptions: {shop.confirmation: {topic: ep.orders}}")
	defer stop()
	ctx, interrupt := context.WithCancel(context.Background())

	shop := &listener.Container{Application: "shop", URL: url}
	shop.Add(listener.Listener{
		Name:       "confirmation",
		Activation: listener.Activation{Destination: tidings.Topic("ep.orders"), Concurrency: 4},
		Handler: listener.Func(func(ctx context.Context, order Order) error {
			return listener.Send(ctx, tidings.Queue("emails"), tidings.Text(fmt.Sprint("Thank you for order ", order.Number)))
		}),
	})
	go func() {
		defer interrupt()
		customer, err := tidings.Dial(ctx, url)
		demo.Check(err)
		defer customer.Close()
		demo.Check(customer.Send(ctx, tidings.Topic("ep.orders"), tidings.Text(`{"Number": 7}`)))
		demo.Print(ctx, customer, tidings.Queue("emails"), 1)
	}()

	err := shop.Run(ctx, 30*time.Second) // when ctx ends, handlers get 30 s to finish
	fmt.Println(err)
	// Output:
	// Thank you for order 7
	// <nil>
}
