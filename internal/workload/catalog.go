package workload

import "slices"

// Catalog lists every workload: the Main ones, then the Wide ones.
func Catalog() []Workload { return slices.Concat(Main(), Wide()) }

// Main lists the workloads that Tidings has speed targets for.
func Main() []Workload {
	return []Workload{
		sync1(), sync16(), pipeline(), fanout(), selectors(),
		selectors().vary("selectors-durable", "As selectors, with durable subscriptions.",
			func(w *Workload) { w.Durable = true }),
		selectors().vary("selectors-100k", "As selectors, with 100,000 subscriptions.",
			func(w *Workload) { w.Width = 100_000 }),
		pipeline().vary("nonpersistent-queue", "As pipeline, with non-persistent messages and no transactions.",
			func(w *Workload) { w.NonPersistent = true }),
		subscribers().vary("nonpersistent-topic", "As nonpersistent-queue, on a topic with 4 subscribers.",
			func(w *Workload) { w.NonPersistent = true }),
		sync16().vary("latency", "As sync16, at a fixed rate. A send that is held up counts from when it was due.",
			func(w *Workload) { w.Rate = 5000 }),
		pipeline().vary("route-1", "As pipeline, through a route to one queue.",
			func(w *Workload) { w.Layout = Route }),
		pipeline().vary("route-16", "As pipeline, through a route to 16 queues.",
			func(w *Workload) { w.Layout, w.Width = Route, 16 }),
		pipeline().vary("process-1k", "As pipeline, each message a step that changes the state of one of 1,000 process instances.",
			func(w *Workload) { w.Layout, w.Instances = Process, 1000 }),
		pipeline().vary("process-1m", "As process-1k, with 1,000,000 live instances.",
			func(w *Workload) { w.Layout, w.Instances = Process, 1_000_000 }),
		pipeline().vary("backlog", "As pipeline, with 500,000 messages sent before the consumers attach.",
			func(w *Workload) { w.Backlog = 500_000 }),
		pipeline().vary("backlog-10m", "As backlog, with 10 million messages.",
			func(w *Workload) { w.Backlog = 10_000_000 }),
		replicated(sync16()), replicated(pipeline()), replicated(fanout()),
	}
}

// Wide lists variations that look for slow paths.
func Wide() []Workload {
	return []Workload{
		pipeline().vary("body-16b", "As pipeline, with bodies of 16 bytes.",
			func(w *Workload) { w.BodyBytes = stampBytes }),
		sync16().vary("body-64k", "As sync16, with bodies of 64 KiB.",
			func(w *Workload) { w.BodyBytes = 64 << 10 }),
		sync1().vary("body-10m", "As sync1, with bodies of 10 MiB.",
			func(w *Workload) { w.BodyBytes = 10 << 20 }),
		pipeline().vary("properties", "As pipeline, with 50 properties on each message.",
			func(w *Workload) { w.Properties = 50 }),
		selectors().vary("selectors-range", "As selectors, with BETWEEN.",
			func(w *Workload) { w.Selector = "GROUPID BETWEEN {n} AND {n}" }),
		selectors().vary("selectors-like", "As selectors, with LIKE.",
			func(w *Workload) { w.Selector = "REGION LIKE 'r{n}.%'" }),
		pipeline().vary("auto-acknowledge", "As pipeline, acknowledging each message.",
			func(w *Workload) { w.AckEvery = 1 }),
		sync16().vary("transactions", "As sync16, with a transaction for each send.",
			func(w *Workload) { w.Sending = Transacted }),
		sync16().vary("xa", "As sync16, with an XA transaction for each send, prepared and then committed.",
			func(w *Workload) { w.Sending = TwoPhase }),
		pipeline().vary("delays", "As pipeline, with each message delayed by 50 ms.",
			func(w *Workload) { w.DelayMilliseconds = 50 }),
		pipeline().vary("backlog-busy", "As backlog, with 200,000 messages, and one more sent for every two that drain.",
			func(w *Workload) { w.Backlog, w.Busy = 200_000, true }),
		pipeline().vary("groups", "As pipeline, with 1,000 message groups.",
			func(w *Workload) { w.MessageGroups = 1000 }),
		pipeline().vary("priorities", "As pipeline, with all ten priorities.",
			func(w *Workload) { w.Priorities = true }),
		subscribers().vary("subscribers-1k", "One producer and 1,000 non-durable subscribers that all get every message.",
			func(w *Workload) { w.Producers, w.Width = 1, 1000 }),
		sync1().vary("connections", "4 producers that open a connection for each message.",
			func(w *Workload) { w.Producers, w.Sending = 4, ConnectionEach }),
		sync16().vary("request-reply", "As sync16, non-persistent, each producer awaiting a reply on a temporary queue.",
			func(w *Workload) { w.Sending, w.NonPersistent = Request, true }),
		pipeline().vary("queues-1k", "As pipeline, over 1,000 queues.",
			func(w *Workload) { w.Width, w.Consumers = 1000, 4 }),
		pipeline().vary("tls", "As pipeline, over TLS.",
			func(w *Workload) { w.TLS = true }),
	}
}

func (w Workload) vary(name, about string, change func(*Workload)) Workload {
	w.Name, w.About = name, about
	change(&w)
	return w
}

func replicated(w Workload) Workload {
	return w.vary(w.Name+"-3n", "As "+w.Name+", on three nodes that each keep a synced copy.",
		func(w *Workload) { w.Replicated = true })
}

func sync1() Workload {
	return Workload{
		Name: "sync1", About: "A queue, one producer with one send in flight, one consumer.",
		Layout: Queues, Width: 1, Producers: 1, Sending: Confirmed, Consumers: 1, AckEvery: 1, BodyBytes: 1024,
	}
}

func sync16() Workload {
	return sync1().vary("sync16", "A queue, 16 producers with one send in flight each, 4 consumers.",
		func(w *Workload) { w.Producers, w.Consumers = 16, 4 })
}

func pipeline() Workload {
	return sync1().vary("pipeline", "A queue, 4 producers that send in batches, 2 consumers.",
		func(w *Workload) { w.Producers, w.Sending, w.Consumers, w.AckEvery = 4, Pipelined, 2, 100 })
}

func fanout() Workload {
	return pipeline().vary("fanout", "A topic, 4 producers as in pipeline, 4 durable groups of 2 competing consumers.",
		func(w *Workload) { w.Layout, w.Width, w.Consumers = Groups, 4, 8 })
}

func subscribers() Workload {
	w := pipeline()
	w.Layout, w.Width, w.Consumers = Subscribers, 4, 4
	return w
}

func selectors() Workload {
	return subscribers().vary("selectors", "A topic, 1,000 non-durable subscriptions with GROUPID = n, one match per message.",
		func(w *Workload) { w.Width, w.Selector = 1000, "GROUPID = {n}" })
}
