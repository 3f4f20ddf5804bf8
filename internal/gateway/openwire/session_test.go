package openwire_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	wire "github.com/tidings-mq/tidings/internal/wire/openwire"
	"github.com/tidings-mq/tidings/tidingstest"
)

func TestMalformedFrameCostsOnlyItsConnection(t *testing.T) {
	b := tidingstest.Start(t)
	bystander := connect(t, b, "bystander")
	for name, frame := range map[string]string{
		"negative length":            "\xff\xff\xff\xff\x18",
		"no length":                  "\x00\x00\x00\x00\x18",
		"unknown type":               "\x00\x00\x00\x02\xee\x00",
		"truncated message":          "\x00\x00\x00\x04\x18\x01\xff\x00",
		"second handshake":           "\x00\x00\x00\x01\x01",
		"oversize and not a message": "\x7f\x00\x00\x00\x05" + strings.Repeat("\x00", 64<<10),
	} {
		c := connect(t, b, name)
		_, err := c.socket.Write([]byte(frame))
		require.NoError(t, err)
		c.expectHangUp()
	}
	bystander.send(orders, "still served")
	require.Equal(t, []string{"still served"}, drain(t, b, orders))
}

func TestNothingButTheLoginIsObeyedBeforeIt(t *testing.T) {
	b := tidingstest.Start(t)
	early := dial(t, b).greet("6.3.3")
	early.write(early.message(orders, "early"))
	early.expectHangUp()

	peer := dial(t, b).greet("6.3.3")
	peer.write(&wire.BrokerInfo{Name: "peer"})
	peer.expectHangUp()

	for _, greeting := range []string{"GET / HTTP/1.1\r\n", "\x7f\x00\x00\x00\x01"} {
		stranger := dial(t, b)
		_, err := stranger.socket.Write([]byte(greeting))
		require.NoError(t, err)
		stranger.expectHangUp()
	}
	require.Empty(t, drain(t, b, orders))
}

func TestKeepAliveIsAnsweredInKind(t *testing.T) {
	c := dial(t, tidingstest.Start(t)).greet("6.3.3")
	c.write(&wire.Signal{Kind: wire.TypeKeepAliveInfo, Header: wire.Header{ResponseRequired: true}})
	require.Equal(t, &wire.Signal{Kind: wire.TypeKeepAliveInfo}, c.read())
}

func TestExceptionsAreNamedForTheClientsVersion(t *testing.T) {
	b := tidingstest.Start(t)
	connect(t, b, "taken")
	for version, want := range map[string]string{"5.15.0": "javax", "": "javax", "6.0.1": "jakarta"} {
		c := dial(t, b).greet(version)
		c.name = "other" + version
		refusal := c.call(&wire.ConnectionInfo{Connection: c.connection(), ClientID: "taken"})
		require.Equal(t, want+".jms.InvalidClientIDException", refusal.Class)
		c.must(&wire.ConnectionInfo{Connection: c.connection(), ClientID: c.name})
		c.logOut()
		c.must(&wire.ConnectionInfo{Connection: c.connection(), ClientID: c.name})
	}
}

func TestRefusedSendsLeaveTheConnectionUsable(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("limits: {message-size: 64KiB, header-size: 8KiB}"))
	c := connect(t, b, "c")
	for _, size := range []int{65 << 10, 4 << 20} { // buffered, and discarded as it arrives
		refusal := c.call(c.message(orders, strings.Repeat("x", size)))
		require.Contains(t, refusal.Message, "raise limits.message-size")
	}
	broken := c.message(orders, "broken")
	broken.Properties = []byte{0x7f, 0xff, 0xff, 0xff}
	require.Equal(t, "jakarta.jms.MessageFormatException", c.call(broken).Class)
	c.send(orders, "fits")
	require.Equal(t, []string{"fits"}, drain(t, b, orders))
}

func TestOversizeSendDoomsItsTransactionAndReopensTheWindow(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("limits: {message-size: 64KiB, header-size: 8KiB}"))
	c := connect(t, b, "c")
	c.must(&wire.ProducerInfo{Producer: c.producer(), Window: 1})
	c.write(&wire.TransactionInfo{Transaction: c.transaction(1), Step: wire.Begin})
	sizes := []int{10, 1 << 20}
	for _, size := range sizes {
		m := c.message(orders, strings.Repeat("x", size))
		m.Transaction = c.transaction(1)
		c.write(m)
	}
	refusal := c.call(&wire.TransactionInfo{Transaction: c.transaction(1), Step: wire.CommitOnePhase})
	require.Equal(t, "jakarta.jms.TransactionRolledBackException", refusal.Class)
	for _, size := range sizes {
		require.GreaterOrEqual(t, int(c.next().(*wire.ProducerAck).Size), wire.WindowOverhead+size)
	}
	require.Empty(t, drain(t, b, orders))
}

func TestRangeSettlesOnlyWhatItNames(t *testing.T) {
	b := tidingstest.Start(t)
	c := connect(t, b, "c")
	c.send(orders, "1", "2", "3", "4")
	c.consume(orders, 10)
	_, second, third, _ := c.receive("1"), c.receive("2"), c.receive("3"), c.receive("4")
	for range 2 { // the repeat is stale
		ack := ackOf(wire.AckStandard, second)
		ack.Last, ack.Count = third.Message.ID, 2
		c.must(ack)
	}
	c.logOut()
	require.Equal(t, []string{"1", "4"}, drain(t, b, orders))
}

func TestRangeOfAClientThatSortsByPrioritySparesWhatWasOvertaken(t *testing.T) {
	b := tidingstest.Start(t)
	c := connect(t, b, "c")
	c.consume(orders, 10)
	var dispatches []*wire.MessageDispatch
	for _, priority := range []uint8{9, 1, 9, 9} {
		m := c.message(orders, strconv.Itoa(int(priority)))
		m.Priority = priority
		c.must(m)
		dispatches = append(dispatches, c.receive(string(m.Content)))
	}
	ack := ackOf(wire.AckStandard, dispatches[0])
	ack.Last, ack.Count = dispatches[3].Message.ID, 3
	c.write(ack)
	c.logOut()
	require.Equal(t, []string{"1"}, drain(t, b, orders))
}

func TestPullIsAnsweredExactlyOnce(t *testing.T) {
	c := connect(t, tidingstest.Start(t), "c")
	consumer := c.consume(orders, 0)
	c.write(&wire.MessagePull{Consumer: consumer, Timeout: 1})
	require.Nil(t, c.next().(*wire.MessageDispatch).Message)
	c.send(orders, "1", "2")
	require.Empty(t, c.unread, "the pull that timed out left no credit")
	c.write(&wire.MessagePull{Consumer: consumer, Timeout: -1})
	c.receive("1")
	c.write(&wire.MessagePull{Consumer: consumer})
	c.receive("2")
}

func TestAMissingPermissionIsASecurityException(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config(
		"{allow-anonymous: true, queues: {orders: {}, receipts: {}}, users: {anonymous: {send: [orders]}}}"))
	c := connect(t, b, "shop")
	consumer := wire.ID{Type: wire.TypeConsumerID, Name: c.name, Session: 1, Value: 1}
	require.Contains(t, c.call(c.message(receipts, "refused")).Class, "SecurityException")
	require.Contains(t, c.call(&wire.ConsumerInfo{Consumer: consumer, Destination: orders}).Class, "SecurityException")
	c.send(orders, "allowed")
}
