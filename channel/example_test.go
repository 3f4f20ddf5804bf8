package channel_test

import (
	"context"
	"fmt"

	"github.com/tidings-mq/tidings/channel"
)

func Example() {
	// With a Container and a binding for "prices", the same code would use a topic.
	var domain channel.Domain
	prices := channel.New[float64](&domain, "prices", nil)
	prices.Subscribe("ticker", func(_ context.Context, price float64) error {
		fmt.Println("now", price)
		return nil
	})
	fmt.Println(prices.Publish(context.Background(), 9.5))
	// Output:
	// now 9.5
	// <nil>
}
