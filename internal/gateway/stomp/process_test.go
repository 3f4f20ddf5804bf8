package stomp_test

import (
	"testing"
)

func TestAStompWorkerRunsAProcess(t *testing.T) {
	address := start(t, "subscriptions: {fulfilment: {topic: orders, suppressible: true, correlate: GROUPID}}")
	publisher := connect(t, address)
	worker := connect(t, address).subscribe("/queue/Subscription.fulfilment", "ack:client-individual")
	step := func(end string, want []string, control ...string) {
		t.Helper()
		f := worker.message()
		requireHeaders(t, f, want...)
		worker.do("BEGIN", "transaction:t")
		worker.do("ACK", "id:"+f.Get("ack"), "transaction:t")
		worker.send("/queue/Process.fulfilment", "", append(control, "transaction:t", "tidingsInstance:"+f.Get("tidingsInstance"))...)
		worker.do(end, "transaction:t")
	}
	publisher.send("/topic/orders", "first", "GROUPID:101")
	publisher.send("/topic/orders", "second", "GROUPID:101")
	step("COMMIT", []string{"tidingsEvent:start", "tidingsInstance:1", "tidingsKey:101"}, "tidingsSubscribe:GROUPID = 101", "tidingsState:one")
	step("ABORT", []string{"tidingsEvent:message", "tidingsState:one"}, "tidingsState:undone")
	step("COMMIT", []string{"tidingsEvent:message", "tidingsState:one", "redelivered:true"}, "tidingsState:two", "tidingsTimeout:1")
	step("COMMIT", []string{"tidingsEvent:timeout", "tidingsInstance:1", "tidingsState:two"}, "tidingsEnd:true")
	publisher.send("/topic/orders", "third", "GROUPID:101")
	step("COMMIT", []string{"tidingsEvent:start", "tidingsInstance:2", "tidingsState:"})
}
