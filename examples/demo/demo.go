// Package demo runs a throwaway broker inside an example program.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"slices"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/server"
)

// StartBroker serves AMQP on a free loopback port, from a temporary directory that
// stop removes. The configuration is YAML, and may be empty. It ends the program
// if it cannot.
func StartBroker(configuration string) (url string, stop func()) {
	data, err := os.MkdirTemp("", "tidings-demo")
	Check(err)
	config, err := server.ParseConfig(configuration)
	Check(err)
	config.Data = data
	config.SetListen(server.AMQP, "127.0.0.1:0")
	for _, protocol := range []string{server.OpenWire, server.STOMP, server.HTTP} {
		config.SetListen(protocol, "off")
	}
	broker, err := server.Start(config, server.Options{Log: slog.New(slog.DiscardHandler)})
	Check(err)
	return "amqp://" + broker.Address(server.AMQP), func() { Check(errors.Join(broker.Close(), os.RemoveAll(data))) }
}

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Print takes so many texts from a queue, and prints them sorted.
func Print(ctx context.Context, conn *tidings.Conn, queue tidings.Destination, count int) {
	consumer, err := conn.Subscribe(ctx, tidings.Subscription{From: queue})
	Check(err)
	var texts []string
	for range count {
		d, err := consumer.Receive(ctx)
		Check(err)
		texts = append(texts, string(d.Body))
		d.Ack()
	}
	slices.Sort(texts)
	for _, text := range texts {
		fmt.Println(text)
	}
}
