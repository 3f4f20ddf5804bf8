package engine

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
)

var newBusFixture = flag.String("new-bus-fixture", "", "write a fixture of an engine of a bus to this new file")

// fixtureLetter is from main, which wants a topic and has a message for this engine.
func fixtureLetter(number uint64) *letter {
	return &letter{
		from: MainEngine, epoch: 1, number: number, whole: number == 1, holding: []notice{noticeOf(to("topic:t.*"))},
		enclosures: []enclosure{{5, itinerary{stopAt(to("east"))}, note("east", 1)}},
	}
}

func TestTheStoredFactsOfABusOpenWhole(t *testing.T) {
	idleRig := func() *rig {
		r := newIdleRig(t, Settings{Engines: []HomeRule{{"east", []string{"east"}}}})
		r.name = "east"
		return r
	}
	if *newBusFixture != "" {
		r := idleRig()
		r.start()
		_, err := r.bus.receive(fixtureLetter(1))
		require.NoError(t, err)
		r.send(r.connect(Client{}), note("topic:t.1", 2), note("q", 3), note("topic:t.1", 4))
		zipDataDir(r, *newBusFixture)
	}

	r := idleRig()
	r.startFrom("testdata/bus-1.zip")
	_, err := r.bus.receive(fixtureLetter(2))
	require.NoError(t, err)
	r.expectHeld("east", 1)
	r.send(r.connect(Client{}), note("topic:unwanted", 5), note("topic:t.2", 6))

	var got []int
	var stops []message.Destination
	for _, p := range r.bus.peer(MainEngine).parcels.all() {
		m, err := r.journal.Read(p.id())
		require.NoError(t, err)
		got, stops = append(got, delivery{Message: m}.n()), append(stops, p.queue.outbox.stops[0].destination())
	}
	require.Equal(t, []int{2, 3, 4, 6}, got)
	require.Equal(t, []message.Destination{to("topic:t.1"), to("q"), to("topic:t.1"), to("topic:t.2")}, stops)
}
