// Command orders shows two instances of a shop that send two emails for each
// order, once, although an order is placed while both are down and another fails
// at first. It brings its own broker:
//
//	go run ./examples/orders
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/examples/demo"
	"github.com/tidings-mq/tidings/listener"
)

// An Order is the event that the storefront publishes.
type Order struct {
	Number   int    `json:"number"`
	Customer string `json:"customer"`
}

var orders, outbox = tidings.Topic("ep.orders"), tidings.Queue("emails")

// email returns a listener that writes one email for each order. Its subscription
// is durable and shared by all instances, since nothing here says otherwise.
func email(name, text string) listener.Listener {
	return listener.Listener{
		Name:       name,
		Activation: listener.Activation{Destination: orders, Concurrency: 2},
		Handler: listener.Func(func(ctx context.Context, order Order) error {
			if err := listener.Send(ctx, outbox, tidings.Text(fmt.Sprintf("To %s: order %d %s", order.Customer, order.Number, text))); err != nil {
				return err
			}
			if order.Number == 2 && listener.Received(ctx).Deliveries == 1 {
				return errors.New("a pretended failure, which also takes back the email")
			}
			return nil
		}),
	}
}

func startShop(ctx context.Context, url string) *listener.Container {
	shop := &listener.Container{Application: "shop", URL: url}
	shop.Add(email("confirmation", "is confirmed"), email("shipment", "is on its way"))
	demo.Check(shop.Start(ctx))
	return shop
}

func main() {
	ctx := context.Background()
	url, stop := demo.StartBroker("")
	defer stop()
	storefront, err := tidings.Dial(ctx, url)
	demo.Check(err)
	defer storefront.Close()
	place := func(number int) {
		m, err := listener.JSON[Order]{}.Encode(Order{number, fmt.Sprintf("customer%d@example.com", number)})
		demo.Check(err)
		demo.Check(storefront.Send(ctx, orders, m))
	}

	fmt.Println("The shop starts and stops. Order 1 is placed while it is down.")
	demo.Check(startShop(ctx, url).Drain(ctx))
	place(1)

	fmt.Println("Two instances start. Orders 2 and 3 are placed, and 2 fails at first.")
	first, second := startShop(ctx, url), startShop(ctx, url)
	place(2)
	place(3)

	demo.Print(ctx, storefront, outbox, 6)
	demo.Check(errors.Join(first.Drain(ctx), second.Drain(ctx)))
}
