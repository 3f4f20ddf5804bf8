package stomp_test

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

func TestVersionAndHeartBeatsAreNegotiated(t *testing.T) {
	address := start(t, "")
	for request, answer := range map[string][]string{
		"host:any":                   {"version:1.0", "heart-beat:0,0"},
		"accept-version:1.0,1.1":     {"version:1.1"},
		"accept-version:1.2, 1.0, 2": {"version:1.2"},
		"heart-beat:20000,5":         {"heart-beat:1000,20000"},
	} {
		c := dial(t, address)
		c.write("STOMP", "", request)
		requireHeaders(t, c.expect("CONNECTED"), answer...)
	}
	c := dial(t, address)
	c.write("CONNECT", "", "accept-version:2.0")
	requireHeaders(t, c.refused("accept-version"), "version:1.0,1.1,1.2")
}

func TestASilentClientIsDropped(t *testing.T) {
	_, err := connect(t, start(t, ""), "heart-beat:1000,0").read()
	require.ErrorIs(t, err, io.EOF)
}

func TestAnIdleBrokerSendsHeartBeats(t *testing.T) {
	c := dial(t, start(t, ""))
	c.write("CONNECT", "", "accept-version:1.2", "heart-beat:0,1000")
	stream := bufio.NewReader(c.socket)
	_, err := stream.ReadString(0)
	require.NoError(t, err)
	beat, err := stream.ReadByte()
	require.NoError(t, err)
	assert.EqualValues(t, '\n', beat)
}

func TestLogin(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte(`a:b\c`), bcrypt.MinCost)
	require.NoError(t, err)
	address := start(t, "users: {shop: {password-hash: '"+string(hash)+"'}}")
	connect(t, address, "login:shop", `passcode:a:b\c`)

	c := dial(t, address)
	c.write("CONNECT", "", "login:shop", "passcode:mistaken")
	assert.NotContains(t, string(c.refused("password").Body), "mistaken")

	c = dial(t, address)
	c.write("SEND", "", "destination:/queue/a")
	c.refused("must be CONNECT")
}

func TestARefusalFollowsTheReceiptsBeforeIt(t *testing.T) {
	address := start(t, "")
	c := connect(t, address)
	_, err := io.WriteString(c.socket, "SEND\ndestination:/queue/a\nreceipt:1\n\nfirst\x00"+
		"SEND\nreceipt:2\n\n\x00SEND\ndestination:/queue/a\n\nignored\x00")
	require.NoError(t, err)
	requireHeaders(t, c.expect("RECEIPT"), "receipt-id:1")
	requireHeaders(t, c.refused("destination is missing"), "receipt-id:2")

	c = connect(t, address).subscribe("/queue/a")
	c.send("/queue/a", "second")
	c.receive("first", "second")
}

func TestRefusalsGiveTheirReason(t *testing.T) {
	address := start(t, "")
	const send, subscribe = "SEND\ndestination:/queue/a\n", "SUBSCRIBE\nid:2\ndestination:/topic/a\n"
	for frame, reason := range map[string]string{
		"PUBLISH\n\n":                                                "cannot send this command",
		"CONNECT\n\n":                                                "cannot send this command",
		send + "priority:high\n\n":                                   `priority is "high", but must be a whole number from 0 to 9`,
		send + "persistent:yes\n\n":                                  "must be true or false",
		send + "a:\xff\n\n":                                          "not UTF-8",
		send + "n:300\nproperty-types:n=byte\n\n":                    `"300" is not of type byte`,
		send + "n:1\nproperty-types:n=integer\n\n":                   `"integer" is no type`,
		send + "amq-msg-type:text\n\n\xff":                           "must be UTF-8",
		send + "amq-msg-type:map\n\n[]":                              "must be a JSON object",
		send + "amq-msg-type:map\n\n{\"a\":":                         "incomplete",
		send + "amq-msg-type:stream\n\n[] []":                        "text follows",
		send + "amq-msg-type:none\n\nx":                              "allows no body",
		send + "transformation:jms-map-json\n\n{}":                   "not of the form",
		send + "transaction:t\n\n":                                   "send BEGIN first",
		send + "content-length:999999999999\n\n":                     "longer than the limit",
		subscribe + "ack:manual\n\n":                                 "auto or client or client-individual",
		subscribe + "selector:a >\n\n":                               "the text ends",
		subscribe + "shared:true\n\n":                                "needs a subscription-name",
		"SUBSCRIBE\nid:s\ndestination:/queue/b\n\n":                  "exists already",
		"UNSUBSCRIBE\nid:other\n\n":                                  "no subscription",
		"ACK\nid:1-1\nreceipt:r\n\n":                                 "awaits no acknowledgement",
		"COMMIT\ntransaction:t\n\n":                                  "not open",
		"BEGIN\ntransaction:t\n\n\x00BEGIN\ntransaction:t\n\n":       "open already",
		"BEGIN\ntransaction:" + strings.Repeat("t", 1025) + "\n\n":   "at most 1024 bytes",
		send + "amq-msg-type:stream\n\n" + strings.Repeat("[", 1000): "16 levels",
	} {
		c := connect(t, address).subscribe("/queue/a")
		_, err := io.WriteString(c.socket, frame+"\x00")
		require.NoError(t, err)
		c.refused(reason)
		assert.Empty(t, c.early, frame)
	}
}

func TestAcknowledgementModes(t *testing.T) {
	address := start(t, "")
	for mode, left := range map[string][]string{"auto": nil, "client": {"3"}, "client-individual": {"1", "3"}} {
		queue := "/queue/" + mode
		c := connect(t, address).subscribe(queue, "ack:"+mode)
		c.sendAll(queue, "1", "2", "3")
		second := c.receive("1", "2", "3")[1]
		c.write("ACK", "", "id:"+second.Get("ack", "message-id"))
		c.do("DISCONNECT")

		c = connect(t, address).subscribe(queue)
		if again := c.receive(left...); len(again) > 0 {
			requireHeaders(t, again[0], "redelivered:true", "JMSXDeliveryCount:2")
		}
		c.send(queue, "end")
		requireHeaders(t, c.receive("end")[0], "redelivered:")
	}
}

func TestAutomaticAcknowledgementLosesNothingOnUnsubscribe(t *testing.T) {
	const count = 3000
	c := connect(t, start(t, ""))
	for i := range count {
		c.write("SEND", strconv.Itoa(i), "destination:/queue/a", "persistent:false")
	}
	for range 5 {
		c.subscribe("/queue/a", "activemq.prefetchSize:100").do("UNSUBSCRIBE", "id:s")
	}
	c.subscribe("/queue/a")
	for i := range count {
		c.receive(strconv.Itoa(i))
	}
}

func TestAutomaticAcknowledgementWaitsForTheWrite(t *testing.T) {
	address := start(t, "")
	stalled, padding := connect(t, address).subscribe("/queue/a"), strings.Repeat("x", 512<<10)
	c := connect(t, address)
	for range 40 { // far more than the buffers of a socket hold
		c.send("/queue/a", padding, "persistent:false")
	}
	c.send("/queue/a", "last", "persistent:false", "last:true")
	require.NoError(t, stalled.socket.Close())
	c.subscribe("/queue/a", "selector:last").receive("last")
}

func TestAutomaticAcknowledgementSurvivesAHastyHangUp(t *testing.T) {
	address := start(t, "")
	sender := connect(t, address)
	for i := range 100 {
		queue := "/queue/a." + strconv.Itoa(i)
		c := connect(t, address).subscribe(queue)
		sender.write("SEND", "once", "destination:"+queue, "persistent:false")
		c.receive("once")
		require.NoError(t, c.socket.Close())
	}
	sender.subscribe("/queue/a.>").send("/queue/a.end", "end")
	sender.receive("end")
}

func TestPrefetchBoundsWhatASubscriptionHolds(t *testing.T) {
	address := start(t, "")
	for _, header := range []string{"activemq.prefetchSize:1", "consumer-window-size:0"} {
		queue := "/queue/" + header[:8]
		c := connect(t, address).subscribe(queue, "ack:client", header)
		c.sendAll(queue, "1", "2")
		connect(t, address).subscribe(queue).receive("2")
		c.receive("1")
	}
}

func TestNackWithoutRequeueDeadLettersAtOnce(t *testing.T) {
	address := start(t, "")
	c := connect(t, address).subscribe("/queue/a", "ack:client")
	c.send("/queue/a", "bad")
	c.do("NACK", "id:"+c.receive("bad")[0].Get("ack"))
	c.do("NACK", "id:"+c.receive("bad")[0].Get("ack"), "requeue:false")
	dead := connect(t, address).subscribe("/queue/ActiveMQ.DLQ").receive("bad")[0]
	requireHeaders(t, dead, "destination:/queue/ActiveMQ.DLQ", "original-destination:/queue/a")
}

func TestTransactionsCoverSendsAndAcknowledgements(t *testing.T) {
	address := start(t, "")
	c := connect(t, address).subscribe("/queue/in", "ack:client-individual")
	c.send("/queue/in", "work")
	for _, ending := range []string{"ABORT", "COMMIT"} {
		c.write("BEGIN", "", "transaction:t")
		c.write("ACK", "", "transaction:t", "id:"+c.receive("work")[0].Get("ack"))
		c.write("SEND", ending, "transaction:t", "destination:/queue/out")
		c.do(ending, "transaction:t")
	}
	c.write("BEGIN", "", "transaction:t")
	c.write("SEND", "abandoned", "transaction:t", "destination:/queue/out")
	c.do("DISCONNECT")

	c = connect(t, address)
	c.send("/queue/in,/queue/out", "end")
	c.subscribe("/queue/out").receive("COMMIT", "end")
	connect(t, address).subscribe("/queue/in").receive("end")
}

func TestVersion10NamesASubscriptionByItsDestination(t *testing.T) {
	c := dial(t, start(t, ""))
	c.write("CONNECT", "")
	c.expect("CONNECTED")
	c.do("SUBSCRIBE", "destination: /queue/a", "ack: client")
	c.send("/queue/a", "1", `path:C:\temp`)
	first := c.receive("1")[0]
	requireHeaders(t, first, "subscription:", "ack:", `path:C:\temp`)
	c.do("ACK", "message-id:"+first.Get("message-id"))
	c.do("UNSUBSCRIBE", "destination:/queue/a")
	c.send("/queue/a", "2")
	requireHeaders(t, c.subscribe("/queue/a").receive("2")[0], "subscription:s", "redelivered:")
}
