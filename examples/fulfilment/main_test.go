package main

func Example() {
	main()
	// Output:
	// Order 101 ships with [kettle tea]
	// Order 102 ships with [lamp bulb]
	// Order 103 timed out with [rug]
}
