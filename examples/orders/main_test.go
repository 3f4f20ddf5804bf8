package main

func Example() {
	main()
	// Output:
	// The shop starts and stops. Order 1 is placed while it is down.
	// Two instances start. Orders 2 and 3 are placed, and 2 fails at first.
	// To customer1@example.com: order 1 is confirmed
	// To customer1@example.com: order 1 is on its way
	// To customer2@example.com: order 2 is confirmed
	// To customer2@example.com: order 2 is on its way
	// To customer3@example.com: order 3 is confirmed
	// To customer3@example.com: order 3 is on its way
}
