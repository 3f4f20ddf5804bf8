package gateway_test

import (
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/broker"
)

func TestFramesOfAnySizeSurviveAnySplit(t *testing.T) {
	c := newRig(t, broker.Settings{}).tcp().logIn()
	random := rand.New(rand.NewPCG(1, 2))
	var stream []byte
	var want []string
	for i := range 100 {
		text := strconv.Itoa(i) + strings.Repeat("x", random.IntN(1<<random.IntN(23)))
		stream, want = append(stream, "echo "+text+"\n"...), append(want, text)
	}
	go func() {
		for len(stream) > 0 {
			n, err := c.Write(stream[:min(len(stream), 1+random.IntN(1<<random.IntN(20)))])
			if stream = stream[n:]; !assert.NoError(t, err) {
				return
			}
		}
	}()
	c.expect(want...)
}

func TestLastFramesArriveThoughTheClientKeepsWriting(t *testing.T) {
	c := newRig(t, broker.Settings{}).tcp()
	assert.Equal(t, "a\nbye\n", c.send("echo a", "quit", strings.Repeat("echo unheard\n", 100_000)).rest())
}

func TestPanicCostsOnlyItsConnection(t *testing.T) {
	r := newRig(t, broker.Settings{})
	bystander := r.tcp().logIn()
	assert.Empty(t, r.tcp().logIn().send("panic").rest())
	bystander.send("confirm").expect("confirmed")
}

func TestLostSocketReturnsItsMessages(t *testing.T) {
	r := newRig(t, broker.Settings{})
	require.NoError(t, r.tcp().logIn().send("subscribe", "send a").expect("1").Close())
	r.tcp().logIn().send("subscribe").expect("1")
}

func TestWhenWrittenFollowsTheWrite(t *testing.T) {
	r := newRig(t, broker.Settings{})
	r.tcp().send("written").expect("first", "written")
	// The blank line is read only once the line before it has been answered.
	r.pipe().send("written").send("echo before the read").send("").expect("first", "before the read", "written")
}

func TestClientThatWritesWithoutReadingDeliveriesDoesNotDeadlock(t *testing.T) {
	const count = 40_000 // more than would be tolerated if they were answers
	c := newRig(t, broker.Settings{}).pipe().logIn().send("subscribe")
	c.send(strings.Repeat("send a\n", count))
	for tag := range count {
		c.expect(strconv.Itoa(tag + 1))
	}
}

func TestClientThatIgnoresItsAnswersIsReadNoFurther(t *testing.T) {
	for request, answer := range map[string]string{"confirm": "confirmed", "echo " + strings.Repeat("x", 200): strings.Repeat("x", 200)} {
		synctest.Test(t, func(t *testing.T) {
			const batches, batch = 70, 1000
			r := newRig(t, broker.Settings{})
			c := r.pipe().logIn()
			var written atomic.Int64
			go func() {
				for range batches {
					_, _ = io.WriteString(c, strings.Repeat(request+"\n", batch))
					written.Add(1)
				}
			}()
			synctest.Wait()
			assert.Less(t, written.Load(), int64(batches))
			r.pipe().logIn().send("confirm").expect("confirmed")

			all := make([]byte, batches*batch*(len(answer)+1))
			_, err := io.ReadFull(c.lines, all)
			require.NoError(t, err)
			assert.Equal(t, batches*batch, strings.Count(string(all), answer+"\n"))
		})
	}
}

// The clock in a synctest bubble is simulated, so the times below are exact.
func TestHeartBeatsFillSilenceAndSilenceEndsTheSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := newRig(t, broker.Settings{}).pipe().logIn(), time.Now()
		c.send("beat", "later").expect("later", "beat")
		assert.Equal(t, 5*time.Second, time.Since(start))
		assert.Equal(t, "beat\nbeat\nbeat\n", c.send("").rest())
		assert.Equal(t, 15*time.Second, time.Since(start))
	})
}

func TestTimeBeforeLoginIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := broker.Limits{LoginTimeout: 7 * time.Second}
		open, start := newRig(t, broker.Settings{Limits: limits}), time.Now()
		greeted := open.pipe().send("echo hello").expect("hello")
		assert.Empty(t, open.pipe().rest())
		assert.Equal(t, limits.LoginTimeout, time.Since(start))

		closed := newRig(t, broker.Settings{Limits: limits, Users: []broker.User{{Name: broker.AnonymousUser}}, AllowAnonymous: true})
		loggedIn := closed.pipe().logIn()
		assert.Equal(t, "hello\n", closed.pipe().send("echo hello").rest())
		time.Sleep(limits.LoginTimeout)
		greeted.logIn()
		loggedIn.send("confirm").expect("confirmed")
	})
}

func TestBytesAreBounded(t *testing.T) {
	r := newRig(t, broker.Settings{Limits: broker.Limits{LoginBytes: 100, MessageBytes: 1000, HeaderBytes: 1000}})
	long := strings.Repeat("x", 1000)
	r.tcp().send("login", "echo "+long).expect("login <nil>", long)
	assert.Empty(t, r.tcp().send(long).rest())
	assert.Empty(t, r.tcp().logIn().send("echo "+strings.Repeat(long, 1000)).rest())
}

func TestSurplusClientIsToldWhy(t *testing.T) {
	r := newRig(t, broker.Settings{Limits: broker.Limits{Connections: 1}})
	r.tcp().logIn()
	assert.Contains(t, r.tcp().send("login").rest(), "raise limits.connections")
}

func TestReloadDismissesAnonymousClientsOnceThereAreUsers(t *testing.T) {
	r := newRig(t, broker.Settings{})
	c := r.tcp().logIn()
	r.broker.Configure(broker.Settings{Users: []broker.User{{Name: "shop"}}})
	assert.Contains(t, c.rest(), "permissions")
}

func TestShutdownWaitsForNoStalledClient(t *testing.T) {
	r := newRig(t, broker.Settings{})
	r.pipe().logIn().send("echo never read")
	attentive := r.tcp().logIn()
	r.stop()
	assert.NotEmpty(t, attentive.rest())
	r.sockets.Wait()
	assert.Zero(t, r.broker.Connections())
}

func BenchmarkRoundTrip(b *testing.B) {
	c := newRig(b, broker.Settings{}).tcp().logIn()
	request := []byte("echo " + strings.Repeat("x", 1024) + "\n")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := c.Write(request); err != nil {
			b.Fatal(err)
		}
		if _, err := c.lines.ReadSlice('\n'); err != nil {
			b.Fatal(err)
		}
	}
}
