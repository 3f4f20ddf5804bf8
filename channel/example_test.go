package channel_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidings-mq/tidings/channel"
	"github.com/tidings-mq/tidings/examples/demo"
	"github.com/tidings-mq/tidings/listener"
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

func ExampleReadComposite() {
	const composite = `<composite xmlns:f3="urn:fabric3.org">
		<channel name="orders" requires="f3:durable">
			<binding.jms>
				<destination jndiName="ep.orders" type="topic"/>
				<messageSelection selector="JMSPriority >= 4"/>
			</binding.jms>
		</channel>
	</composite>`
	url, stop := demo.StartBroker("")
	defer stop()
	ctx, shop := context.Background(), &listener.Container{Application: "shop", URL: url}
	type Order struct{ Number int }
	confirmed := make(chan Order)
	confirm := func(_ context.Context, order Order) error {
		confirmed <- order
		return nil
	}

	bindings, err := channel.ReadComposite(strings.NewReader(composite)) // or channel.Bindings{"orders": {Durable: true}}
	demo.Check(err)
	domain := &channel.Domain{Container: shop, Bindings: bindings}
	orders := channel.New[Order](domain, "orders", nil) // nil is the JSON codec
	orders.Subscribe("confirmation", confirm)           // before shop.Start
	demo.Check(shop.Start(ctx))

	err = orders.Publish(ctx, Order{Number: 7})
	demo.Check(err)
	fmt.Println(<-confirmed)
	demo.Check(shop.Drain(ctx))
	// Output: {7}
}
