package tidings_test

import (
	"context"
	"fmt"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/examples/demo"
)

func Example() {
	url, stop := demo.StartBroker("")
	defer stop()

	ctx := context.Background()
	conn, err := tidings.Dial(ctx, url) // such as amqp://127.0.0.1:5672
	demo.Check(err)
	defer conn.Close()

	orders := tidings.Topic("orders")
	audit, err := conn.Subscribe(ctx, tidings.Subscription{From: orders, Name: "audit", Durable: true, Shared: true})
	demo.Check(err)
	err = conn.Send(ctx, orders, tidings.Text("piano").With("total", 4000))
	demo.Check(err)

	d, err := audit.Receive(ctx)
	demo.Check(err)
	total, _ := tidings.Property[int](&d.Message, "total")
	fmt.Println(string(d.Body), total)
	d.Ack()
	// Output: piano 4000
}

func ExampleConn_Transact() {
	url, stop := demo.StartBroker("")
	defer stop()

	ctx := context.Background()
	conn, err := tidings.Dial(ctx, url)
	demo.Check(err)
	defer conn.Close()

	demo.Check(conn.Transact(ctx, func(tx *tidings.Tx) error {
		tx.Send(ctx, tidings.Queue("ledger"), tidings.Text("debit 10"))
		tx.Send(ctx, tidings.Queue("ledger"), tidings.Text("credit 10"))
		return nil
	}))
	for m, err := range conn.Browse(ctx, tidings.Queue("ledger"), "") {
		demo.Check(err)
		fmt.Println(string(m.Body))
	}
	// Output:
	// debit 10
	// credit 10
}
