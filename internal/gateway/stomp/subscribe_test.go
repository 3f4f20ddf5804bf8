package stomp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSelectorsReadHeadersAsNumbers(t *testing.T) {
	c := connect(t, start(t, "")).subscribe("/topic/a", "selector:n > 9 AND XPATH '/order'")
	c.send("/topic/a", "<order/>", "n:9")
	c.send("/topic/a", "<invoice/>", "n:10")
	c.send("/topic/a", "<order>1</order>", "n:10")
	c.receive("<order>1</order>")
}

func TestDestinationForms(t *testing.T) {
	address := start(t, "")
	pattern := connect(t, address).subscribe("/topic/a.>")
	bare := connect(t, address).subscribe("a.b", "subscription-type:MULTICAST")
	qualified := connect(t, address).subscribe("a.b::a.b")
	c := connect(t, address)
	c.send("/queue/a.b, /topic/a.b", "both")
	c.send("a.b", "topic", "destination-type:MULTICAST")
	c.send("a.b", "queue", "destination-type:anycast")
	c.send("topic:a.b", "prefix")
	requireHeaders(t, pattern.receive("both", "topic", "prefix")[1], "destination:/topic/a.b")
	requireHeaders(t, bare.receive("both", "topic", "prefix")[1], "destination:a.b")
	qualified.receive("both", "queue")
}

func TestRepliesReachATemporaryQueue(t *testing.T) {
	address := start(t, "")
	server, asker := connect(t, address).subscribe("/queue/a"), connect(t, address)
	connect(t, address).subscribe("/temp-queue/replies")
	asker.send("/queue/a", "ping", "reply-to:/temp-queue/replies")
	replyTo := server.receive("ping")[0].Get("reply-to")
	assert.Regexp(t, "^/remote-temp-queue/.", replyTo)
	server.send(replyTo, "pong")
	requireHeaders(t, asker.subscribe("/temp-queue/replies").receive("pong")[0], "destination:/temp-queue/replies")
}

func TestBrowsingConsumesNothing(t *testing.T) {
	address := start(t, "")
	c := connect(t, address)
	c.sendAll("/queue/a", "1", "2", "3")
	c.subscribe("/queue/a", "browser:true", "activemq.prefetchSize:2")
	requireHeaders(t, c.receive("1", "2", "3", "")[3], "browser:end", "subscription:s")
	connect(t, address).subscribe("/queue/a").receive("1", "2", "3")
}

func TestNoLocalLeavesOutTheConnectionsOwn(t *testing.T) {
	address := start(t, "")
	for _, header := range []string{"activemq.noLocal:true", "no-local:true"} {
		c := connect(t, address).subscribe("/topic/a", header)
		c.send("/topic/a", "own")
		connect(t, address).send("/topic/a", "other")
		c.receive("other")
	}
}

func TestADurableSubscriptionLastsUntilItIsDeleted(t *testing.T) {
	address := start(t, "")
	for _, name := range []string{"activemq.subscriptionName:a", "durable-subscription-name:b"} {
		c := connect(t, address, "client-id:shop").subscribe("/topic/a", name)
		c.do("UNSUBSCRIBE", "id:s")
		c.send("/topic/a", "kept")
		c.subscribe("/topic/a", name).receive("kept")
		c.do("UNSUBSCRIBE", "id:s", name)
		c.send("/topic/a", "missed")
		c.subscribe("/topic/a", name).send("/topic/a", "new")
		c.receive("new")
		c.do("DISCONNECT")
	}
}

func TestSharedSubscriptionsDivideTheirMessages(t *testing.T) {
	address := start(t, "")
	for topic, headers := range map[string][]string{
		"/topic/durable":   {"durable-subscription-name:a", "shared:true"},
		"/topic/volatile":  {"subscription-name:b"},
		"/topic/scoped":    {"durable-subscription-name:c", "scope:cluster"},
		"/topic/qualified": {"destination:qualified\\c\\cd"},
	} {
		headers = append(headers, "ack:client", "activemq.prefetchSize:1")
		one, two := connect(t, address).subscribe(topic, headers...), connect(t, address).subscribe(topic, headers...)
		one.sendAll(topic, "1", "2")
		assert.ElementsMatch(t, []string{"1", "2"}, []string{string(one.message().Body), string(two.message().Body)}, topic)
	}
}

func TestInstanceScopeGivesEachInstanceItsOwn(t *testing.T) {
	address := start(t, "")
	headers := []string{"durable-subscription-name:cache", "scope:instance"}
	connect(t, address, "instance:one").subscribe("/topic/a", headers...).do("DISCONNECT")
	two := connect(t, address).subscribe("/topic/a", append(headers, "instance:two")...)
	two.send("/topic/a", "event")
	two.receive("event")
	connect(t, address).subscribe("/topic/a", append(headers, "instance:one")...).receive("event")
}

func TestAnOrderlyCloseCountsOnlyAgainstTheOldestMessage(t *testing.T) {
	c := connect(t, start(t, ""))
	c.sendAll("/queue/a", "1", "2")
	c.subscribe("/queue/a", "ack:client").receive("1", "2")
	c.do("UNSUBSCRIBE", "id:s")
	again := c.subscribe("/queue/a").receive("1", "2")
	requireHeaders(t, again[0], "JMSXDeliveryCount:2")
	requireHeaders(t, again[1], "JMSXDeliveryCount:")
}

func TestASharedSubscriptionDoesNotLingerAfterAnOrderlyClose(t *testing.T) {
	c := connect(t, start(t, "")).subscribe("/topic/a", "subscription-name:a", "ack:client")
	c.sendAll("/topic/a", "1", "2")
	c.receive("1", "2")
	c.do("UNSUBSCRIBE", "id:s")
	c.subscribe("/topic/a", "subscription-name:a").send("/topic/a", "new")
	c.receive("new")
}

func TestUnsubscribingAnInstanceSparesTheClusterSubscriptionOfThatName(t *testing.T) {
	c := connect(t, start(t, ""))
	cluster := []string{"durable-subscription-name:a", "scope:cluster"}
	instance := []string{"durable-subscription-name:a", "scope:instance", "instance:one"}
	c.subscribe("/topic/a", cluster...).do("UNSUBSCRIBE", "id:s")
	c.subscribe("/topic/a", instance...).do("UNSUBSCRIBE", "id:s", "durable-subscription-name:a")
	c.subscribe("/topic/a", instance...).do("UNSUBSCRIBE", "id:s")
	c.send("/topic/a", "kept")
	c.do("UNSUBSCRIBE", instance...)
	c.subscribe("/topic/a", instance...).send("/topic/a", "new")
	c.receive("new")
	c.do("UNSUBSCRIBE", "id:s")
	c.subscribe("/topic/a", cluster...).receive("kept", "new")
}
