package engine

import (
	"archive/zip"
	"bytes"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
)

var newFixture = flag.String("new-fixture", "", "write a fixture of the present facts to this new file")

var (
	fixtureOrigin = Origin{Producer: "producer", Sequence: 7}
	fixtureXID    = XID{Format: 1, Global: "global", Branch: "branch"}
)

const fixtureVirtualQueue = "queue:Consumer.A.VirtualTopic.t"

// fixtureSettings name no subscription, so that those must come from the store.
func fixtureSettings() Settings {
	return Settings{
		Queues:        []QueueRule{{"retried", QueuePolicy{RetryDelays: []time.Duration{time.Minute}}}},
		Routes:        []Route{{From: to("plain"), To: []message.Destination{to("copies")}, Keep: true}},
		VirtualTopics: []VirtualTopic{{Topics: "VirtualTopic.>", Prefix: "Consumer.*.", SelectorAware: true}},
	}
}

var fixtureProcess = []SubscriptionRule{{Name: "orders", Topic: "/my/orders", Correlate: "key"}}

// Each fixture is the data directory of a killed broker, with every kind of fact
// and both encodings. None may ever be changed or removed.
func TestEveryKindOfStoredFactOpensWhole(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, *newFixture)
	}
	paths, err := filepath.Glob("testdata/facts-*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		r := newIdleRig(t, fixtureSettings())
		r.startFrom(path)
		for table := engineTable; table <= progressTable; table++ {
			require.NotEmpty(t, maps.Collect(r.journal.Facts(table)), "table %d", table)
		}
		checkFixtureQueues(r)
		checkFixtureBranch(r)
		checkFixtureProcess(r)
		checkFixtureTimes(r)
	}
}

func (r *rig) startFrom(path string) {
	r.Helper()
	archive, err := zip.OpenReader(path)
	require.NoError(r, err)
	for _, stored := range archive.File {
		data, err := fs.ReadFile(archive, stored.Name)
		require.NoError(r, err)
		file, err := r.fs.Create(filepath.Join(dataDir, stored.Name))
		require.NoError(r, err)
		_, err = file.WriteAt(data, 0)
		require.NoError(r, err)
		require.NoError(r, file.Close())
	}
	require.NoError(r, archive.Close())
	r.start()
}

func checkFixtureQueues(r *rig) {
	c := r.connect(Client{})
	require.NoError(r, c.Send(note("plain", 1), fixtureOrigin, nil))
	r.send(c, note("plain", 2, message.DuplicateKey, "once"))
	held := r.expectHeld("plain", 1, 2)
	require.Equal(r, []any{message.OpenWire, message.AMQP}, []any{held[0].Message.Encoding, held[1].Message.Encoding})
	r.expectHeld("copies", 1, 2)
	r.expect(r.consume(c, from("copies"), plenty)) // It is paused.

	r.send(c, note("topic:t", 4, "red", true), note("topic:t", 5))
	r.send(r.connect(Client{ClientID: "app"}), note("topic:t", 6, "red", true))
	r.expectHeld(redAddress, 3, 4)

	r.send(c, note("topic:VirtualTopic.t", 7, "red", true), note("topic:VirtualTopic.t", 8))
	r.expectHeld(fixtureVirtualQueue, 7)
}

func checkFixtureBranch(r *rig) {
	c := r.connect(Client{})
	require.Equal(r, []XID{fixtureXID}, c.RecoverXA())
	r.expectHeld("branch")
	require.NoError(r, c.CommitXA(fixtureXID, false))
	r.expectHeld("branch", 11)
	info, err := r.Queue("branch")
	require.NoError(r, err)
	require.Equal(r, 1, info.Depth)
}

func checkFixtureProcess(r *rig) {
	info, err := r.Queue(orders)
	require.NoError(r, err)
	require.Equal(r, &ProcessInfo{Correlate: "key", Instances: 1}, info.Process)
	r.settings.Subscriptions = fixtureProcess
	require.NoError(r, r.Configure(r.settings))

	w := newWorker(r)
	require.Equal(r, 21, w.step(StartEvent, "2").n(), "instance 1 has had this message")
	r.send(w.conn, order(22))
	require.Equal(r, "open", w.step(MessageEvent, "1").Field(StateProperty))
	w.step(StartEvent, "3")
	r.pass(time.Second + time.Millisecond)
	w.step(TimeoutEvent, "1", EndProperty, true)
}

func checkFixtureTimes(r *rig) {
	k := r.consume(r.connect(Client{}), from("retried"), plenty)
	r.expect(k)
	r.expectHeld("later")
	r.pass(time.Minute)
	require.Equal(r, 1, r.expect(k, 30)[0].Failures)
	r.expectHeld("later", 40)
}

func writeFixture(t *testing.T, path string) {
	t.Helper()
	settings := fixtureSettings()
	settings.Subscriptions = fixtureProcess
	r := newRig(t, settings)
	storeFixtureQueues(r)

	w := newWorker(r)
	r.send(w.conn, note("branch", 10), order(20), order(21))
	w.step(StartEvent, "1", SubscribeProperty, "key = 'k'", StateProperty, "open", TimeoutProperty, "1000")
	w.step(MessageEvent, "1")

	taken := r.expect(r.consume(w.conn, from("branch"), 1), 10)[0]
	tx, err := w.conn.BeginXA(fixtureXID, TxOptions{})
	require.NoError(t, err)
	taken.Consumer.Settle(Accept, tx, "", taken.Tag)
	require.NoError(t, w.conn.Send(note("branch", 11), Origin{}, tx))
	_, err = w.conn.PrepareXA(fixtureXID)
	require.NoError(t, err)

	r.send(w.conn, inGroup("g", note("retried", 30)), inGroup("g", note("retried", 31)))
	r.expect(r.consume(w.conn, from("retried"), 1), 30)[0].settle(Fail)
	r.send(w.conn, note("later", 40, message.ScheduledDelay, "60000"))
	zipDataDir(r, path)
}

func storeFixtureQueues(r *rig) {
	c := r.connect(Client{})
	content, err := note("plain", 1).Content()
	require.NoError(r, err)
	converted, err := message.New(content, message.OpenWire)
	require.NoError(r, err)
	require.NoError(r, c.Send(converted, fixtureOrigin, nil))
	r.send(c, note("plain", 2, message.DuplicateKey, "once"))
	require.NoError(r, r.withQueue("copies", func(q *queue) error {
		q.paused = true
		q.save()
		return nil
	}))

	red := Subscribe{Destination: to("topic:t"), Name: "red", Durable: true, Selector: "red", NoLocal: true}
	r.consume(r.connect(Client{ClientID: "app"}), red, 0)
	r.send(c, note("topic:t", 3, "red", true))
	r.consume(c, Subscribe{Destination: to(fixtureVirtualQueue), Selector: "red"}, 0)
}

func zipDataDir(r *rig, path string) {
	require.NoFileExists(r, path)
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	sizes, err := r.fs.List(dataDir)
	require.NoError(r, err)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		data := make([]byte, sizes[name])
		file, err := r.fs.Open(filepath.Join(dataDir, name))
		require.NoError(r, err)
		_, err = file.ReadAt(data, 0)
		require.NoError(r, err)
		w, err := archive.Create(name)
		require.NoError(r, err)
		_, err = w.Write(data)
		require.NoError(r, err)
	}
	require.NoError(r, archive.Close())
	require.NoError(r, os.WriteFile(path, zipped.Bytes(), 0o600))
}
