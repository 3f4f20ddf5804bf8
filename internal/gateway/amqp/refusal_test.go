package amqp_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/amqp"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestAnotherProtocolIsToldWhichOneThisIs(t *testing.T) {
	p := dial(t, tidingstest.Start(t))
	p.writeBytes([]byte("AMQP\x00\x00\x09\x01"))
	answer, err := io.ReadAll(p.in)
	require.NoError(t, err)
	assert.Equal(t, wire.SASLHeader, string(answer))
}

func TestSkippingSASLDoesNotSkipLogin(t *testing.T) {
	p := dial(t, tidingstest.Start(t, tidingstest.Config(
		"users: {shop: {password-hash: '$2b$10$sM/C/4gaPt2WRK2dJW5qv.2MihftcI2eMnU2bytIYz4dABuphjYeu'}}")))
	p.writeBytes([]byte(wire.ProtocolHeader))
	p.write(&wire.Open{})
	p.readBytes(8)
	assert.Equal(t, true, expect[*wire.Open](p).Properties.Get(wire.EstablishmentFailed))
	assert.Equal(t, wire.UnauthorizedAccess, expect[*wire.Close](p).Error.Condition)
}

func TestPlainWithoutAFirstResponseIsChallenged(t *testing.T) {
	p := dial(t, tidingstest.Start(t))
	p.writeBytes([]byte(wire.SASLHeader))
	p.write(&wire.SASLInit{Mechanism: wire.Plain}, &wire.SASLResponse{Response: wire.PlainResponse("any", "thing")})
	p.readBytes(8)
	assert.Equal(t, []wire.Symbol{wire.Plain, wire.Anonymous}, expect[*wire.SASLMechanisms](p).Mechanisms)
	expect[*wire.SASLChallenge](p)
	assert.Equal(t, wire.SASLOK, expect[*wire.SASLOutcome](p).Code)
	p.open(&wire.Open{})
}

func TestAnIdleConnectionGetsHeartbeats(t *testing.T) {
	p := dial(t, tidingstest.Start(t))
	p.writeBytes([]byte(wire.ProtocolHeader))
	p.write(&wire.Open{IdleTimeout: 100})
	p.readBytes(8)
	expect[*wire.Open](p)
	assert.Nil(t, p.read())
}

func TestProtocolViolationsCloseTheConnectionWithAReason(t *testing.T) {
	b := tidingstest.Start(t)
	frame := func(p wire.Performative) string { return string(wire.AppendFrame(nil, 0, p)) }
	for frames, want := range map[string]wire.Symbol{
		"\x7f\xff\xff\xff\x02\x00\x00\x00":     wire.FramingError,
		"\x00\x00\x00\x09\x02\x00\x00\x00\xc0": wire.DecodeError,
		frame(&wire.Open{}):                    wire.NotAllowed,
		frame(&wire.Begin{}):                   wire.NotAllowed,
		frame(&wire.Transfer{Handle: 1}):       wire.NotAllowed,
		frame(&wire.Transfer{Handle: 9}):       wire.UnattachedHandle,
		frame(&wire.Attach{Handle: 1}):         wire.HandleInUse,
	} {
		p := connect(t, b)
		p.receiver("q")
		p.writeBytes([]byte(frames))
		assert.Equal(t, want, expect[*wire.Close](p).Error.Condition, "% x", frames)
	}
}

func TestUnfinishedDeliveriesAreBoundedAndMayBeAborted(t *testing.T) {
	p := connect(t, tidingstest.Start(t, tidingstest.Config("limits: {message-size: 4KiB}")))
	var parts []*wire.Transfer
	for range 3 {
		part := p.transfer(p.sender(wire.Terminus{Address: "q"}), text(strings.Repeat("x", 4000)))
		part.More = true
		p.write(part)
		parts = append(parts, part)
	}
	assert.Equal(t, wire.ResourceLimitExceeded, p.send(&wire.Transfer{Handle: parts[2].Handle}).Error.Condition)
	assert.Equal(t, wire.MessageSizeExceeded, p.send(&wire.Transfer{Handle: parts[1].Handle, Payload: make([]byte, 100)}).Error.Condition)
	p.write(&wire.Transfer{Handle: parts[0].Handle, Aborted: true})
	assert.Equal(t, wire.Accepted, p.send(p.transfer(parts[0].Handle, text("whole"))).Outcome)
	p.expectExactly("q", "whole")
}

func TestARefusedPresettledSendEndsItsLink(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	transfer := p.transfer(p.sender(wire.Terminus{Address: "q"}), []byte("junk"))
	transfer.Settled = true
	p.write(transfer)
	assert.Equal(t, wire.DecodeError, expect[*wire.Detach](p).Error.Condition)
}

func TestOnlyFiltersInForceAreEchoed(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	selector := wire.Pair{Key: wire.Symbol("any"), Value: wire.Described{Descriptor: wire.Symbol("apache.org:selector-filter:string"), Value: "a = 1"}}
	source := &wire.Terminus{Address: "q", Filter: wire.Map{wire.Filter("unknown", 99, "x"), selector}}
	assert.Equal(t, wire.Map{selector}, p.attach(&wire.Attach{Role: wire.Receiver, Source: source}).Source.Filter)
}

func TestAMessageTooLargeForALinkStaysInItsQueue(t *testing.T) {
	p := connect(t, tidingstest.Start(t))
	p.fill("q", 1)
	handle := p.attach(&wire.Attach{Role: wire.Receiver, Source: &wire.Terminus{Address: "q"}, MaxMessageSize: 5}).Handle
	p.write(p.credit(handle, 0, 1, false))
	assert.Equal(t, wire.MessageSizeExceeded, expect[*wire.Detach](p).Error.Condition)
	p.write(p.credit(p.receiver("q"), 0, 1, false))
	body, failures := p.receive()
	assert.Equal(t, "0", body)
	assert.Zero(t, failures)
}

func TestAnswersBehindAShutWindowAreBounded(t *testing.T) {
	p := dial(t, tidingstest.Start(t))
	p.window = 1
	p.open(&wire.Open{MaxFrameSize: wire.MinMaxFrameSize})
	p.send(p.transfer(p.sender(wire.Terminus{Address: "q"}), text(strings.Repeat("x", 2*wire.MinMaxFrameSize))))
	p.write(p.credit(p.receiver("q"), 0, 1, false))
	require.True(t, expect[*wire.Transfer](p).More)
	p.writeBytes(bytes.Repeat(wire.AppendFrame(nil, 0, &wire.Flow{IncomingWindow: 1, Echo: true}), 100_001))
	assert.Equal(t, wire.ResourceLimitExceeded, expect[*wire.Close](p).Error.Condition)
}
