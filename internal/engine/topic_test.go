package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheLatestIdleTopicsAreRemembered(t *testing.T) {
	r := newRig(t, Settings{})
	c := r.connect(Client{})
	k := r.consume(c, from("topic:heard"), 1)
	r.send(c, note("topic:oldest", 0))
	r.pass(time.Second)
	for n := range maxIdleTopics {
		require.NoError(t, c.Send(note(fmt.Sprint("topic:order.", n), n), Origin{}, nil))
	}
	r.pass(time.Minute)
	require.Len(t, r.Topics(), maxIdleTopics+1)
	require.NotContains(t, r.topics, to("topic:oldest"))

	r.pass(idleTopicTime)
	require.Len(t, r.Topics(), 1)
	r.send(c, note("topic:heard", 1))
	r.expect(k, 1)
}
