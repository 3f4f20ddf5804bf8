// Package demo runs a throwaway broker inside an example program.
package demo

import (
	"errors"
	"log"
	"log/slog"
	"os"

	"github.com/tidings-mq/tidings/server"
)

// StartBroker serves AMQP on a free loopback port, from a temporary directory that
// stop removes. It ends the program if it cannot.
func StartBroker() (url string, stop func()) {
	data, err := os.MkdirTemp("", "tidings-demo")
	Check(err)
	config := &server.Config{Data: data}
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
