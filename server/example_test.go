package server_test

import (
	"context"
	"fmt"
	"os"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/examples/demo"
	"github.com/tidings-mq/tidings/server"
)

func Example() {
	data, err := os.MkdirTemp("", "tidings")
	demo.Check(err)
	defer os.RemoveAll(data)

	config, err := server.ParseConfig("listen: {amqp: 127.0.0.1:0, openwire: off, stomp: off, http: off}")
	demo.Check(err)
	config.Data = data
	broker, err := server.Start(config, server.Options{})
	demo.Check(err)
	defer broker.Close()
	address := broker.Address(server.AMQP)

	ctx := context.Background()
	conn, err := tidings.Dial(ctx, address)
	demo.Check(err)
	defer conn.Close()
	fmt.Println(broker.Ready(), conn.Send(ctx, tidings.Queue("orders"), tidings.Text("order 1")))
	// Output: <nil> <nil>
}
