package bus

import (
	"flag"
	"log"
	"os"
	"testing"
)

// TestMain lets all tests run at once unless -parallel says otherwise, since they mostly wait for time-outs.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "64"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// A layout is a configuration that has, for each engine, a factory of the same
// name and a queue ENGINE.copies, to which the topic of events is routed.
type layout struct {
	name    string
	engines []string
	yaml    string
}

var (
	oneEngine = layout{"one-engine", []string{"main"}, `
queues: {">": {max-deliveries: 1000}}
routes: [{from: "topic:events", to: [main.copies]}]
factories: {main: {}}
`}
	twoEngines = layout{"two-engines", []string{"main", "east"}, `
queues: {">": {max-deliveries: 1000}}
routes: [{from: "topic:events", to: [main.copies, east.copies]}]
factories:
  main: {subscription-home: main}
  east: {subscription-home: east}
engines:
  main: {prefer: [n1]}
  east: {prefer: [n2], queues: ["east.>"]}
`}
)
