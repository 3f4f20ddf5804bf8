package amqp_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestSendsOfOneReadShareADisposition(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	handle := p.sender(wire.Terminus{Address: "q"})
	p.write(p.transfer(handle, text("a")), p.transfer(handle, text("b")), p.transfer(handle, []byte("junk")), p.transfer(handle, text("c")))
	first := expect[*wire.Disposition](p)
	assert.Equal(t, &wire.Disposition{Role: wire.Receiver, First: 1, Last: 2, Settled: true, State: wire.State{Outcome: wire.Accepted}}, first)
	assert.Equal(t, wire.DecodeError, expect[*wire.Disposition](p).State.Error.Condition)
	assert.Equal(t, uint32(4), expect[*wire.Disposition](p).First)
	p.expectExactly("q", "a", "b", "c")
}

func TestDrainUsesUpExactlyTheCreditThatIsLeft(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 3)
	handle := p.receiver("q")
	p.write(p.credit(handle, 0, 2, true))
	p.expectTexts("0", "1")
	assert.Equal(t, wire.Some[uint32](2), expect[*wire.Flow](p).DeliveryCount)

	p.write(p.credit(handle, 2, 10, true))
	p.expectTexts("2")
	drained := expect[*wire.Flow](p)
	assert.Equal(t, wire.Some[uint32](12), drained.DeliveryCount)
	assert.Equal(t, wire.Some[uint32](0), drained.LinkCredit)

	p.fill("q", 2)
	p.write(p.credit(handle, 12, 1, true))
	p.expectTexts("0")
	assert.Equal(t, wire.Some[uint32](13), expect[*wire.Flow](p).DeliveryCount)
}

func TestUnlimitedCreditDrainsALongQueue(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	const count = 5000
	p.fill("q", count+1)
	p.write(p.credit(p.receiver("q"), 0, math.MaxUint32, true))
	for n := range count + 1 {
		p.expectTexts(fmt.Sprint(n))
	}
	assert.Equal(t, wire.Some[uint32](math.MaxUint32), expect[*wire.Flow](p).DeliveryCount)
}

func TestCreditTakenBackLeavesMessagesToOthers(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 2)
	handle := p.receiver("q")
	stop := p.credit(handle, 0, 0, false)
	stop.Echo = true
	p.write(p.credit(handle, 0, 10, false), stop)
	assert.Equal(t, wire.Some[uint32](0), expect[*wire.Flow](p).LinkCredit)
	p.expectExactly("q", "0", "1")
}

func TestDeliveriesAndTheirDrainWaitForTheSessionWindow(t *testing.T) {
	p := dial(t, tidingstest.Start(t))
	p.window = 1
	p.open(&wire.Open{}).fill("q", 3)
	p.write(p.credit(p.receiver("q"), 0, 10, true))
	p.expectTexts("0")
	p.write(&wire.Flow{IncomingWindow: 1, Echo: true})
	assert.False(t, expect[*wire.Flow](p).Handle.Set, "only the echo comes")
	p.write(&wire.Flow{IncomingWindow: 3})
	p.expectTexts("1", "2")
	assert.True(t, expect[*wire.Flow](p).Drain)
}

func TestAWideRangeSettlesOnlyWhatItCovers(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 4)
	handle := p.receiver("q")
	p.write(p.credit(handle, 0, 4, false))
	p.expectTexts("0", "1", "2", "3")
	accepted := wire.State{Outcome: wire.Accepted}
	p.write(
		&wire.Disposition{Role: wire.Receiver, First: math.MaxUint32 - 1000, Last: 0, Settled: true, State: accepted},
		&wire.Disposition{Role: wire.Receiver, First: 2, Last: 1, Settled: true, State: accepted},
		&wire.Disposition{Role: wire.Receiver, First: 3, Last: 1 << 30, Settled: true, State: accepted},
		&wire.Detach{Handle: handle, Closed: true},
	)
	expect[*wire.Detach](p)
	p.expectExactly("q", "1", "2")
}

func TestOnlyADisorderlyEndCountsAgainstUnsettledMessages(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 1)
	for round, cause := range []*wire.Error{nil, {Condition: wire.InternalError}, nil} {
		handle := p.receiver("q")
		p.write(p.credit(handle, 0, 1, false))
		_, failures := p.receive()
		assert.Equal(t, uint32(round/2), failures)
		p.write(&wire.Detach{Handle: handle, Error: cause})
		expect[*wire.Detach](p)
	}
}

func TestAFailedMessageWaitsAsLongAsItsConsumerAsks(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 2)
	p.write(p.credit(p.receiver("q"), 0, 2, false))
	p.expectTexts("0", "1")
	for id, delay := range []int64{math.MaxInt64, 0} {
		state := wire.State{Outcome: wire.Modified, DeliveryFailed: true, RetryDelay: delay}
		p.write(&wire.Disposition{Role: wire.Receiver, First: uint32(id), Last: uint32(id), Settled: true, State: state})
	}
	p.expectExactly("q", "1")
}

func TestAHandleOrChannelMayBeReusedBeforeItsAnswer(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 1)
	attach := &wire.Attach{Name: "again", Role: wire.Receiver, Source: &wire.Terminus{Address: "q"}}
	p.write(attach, &wire.Detach{}, attach, &wire.End{}, &wire.Begin{IncomingWindow: 1}, attach, p.credit(0, 0, 1, false))
	expect[*wire.Attach](p)
	expect[*wire.Detach](p)
	expect[*wire.Attach](p)
	expect[*wire.End](p)
	expect[*wire.Begin](p)
	expect[*wire.Attach](p)
	p.expectTexts("0")
}

func TestCreditTakenBackAgainAndAgainKeepsTheOrderAndCountsNothing(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	const count = 50
	p.fill("q", count)
	handle := p.receiver("q")
	for n := range uint32(count) {
		p.write(p.credit(handle, n, 10, false), p.credit(handle, n, 1, false))
		body, failures := p.receive()
		assert.Equal(t, []any{fmt.Sprint(n), uint32(0)}, []any{body, failures})
		p.write(&wire.Disposition{Role: wire.Receiver, First: n, Last: n, Settled: true, State: wire.State{Outcome: wire.Accepted}})
	}
}
