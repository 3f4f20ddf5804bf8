package listener_test

import (
	"context"
	"fmt"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/examples/demo"
	"github.com/tidings-mq/tidings/listener"
)

func Example() {
	url, stop := demo.StartBroker("")
	defer stop()

	type Order struct{ Number int }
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
