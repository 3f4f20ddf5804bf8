package listener

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
)

var (
	orders        = tidings.Topic("ep.orders")
	goodEndpoints = map[string]Activation{
		"orders":                      {Destination: tidings.Queue("orders")},
		" JMS:Topic://ep.orders?\r\n": {Destination: orders},
		"activemq:queue:a%20b?concurrentConsumers=2&maxConcurrentConsumers=8&transacted=true": {Destination: tidings.Queue("a b"), Concurrency: 8},
		"jms:topic:ep.orders?durableSubscriptionName=x&clientId=y":                            {Destination: orders, Subscription: "x", ClientID: "y"},
		"topic:ep.orders?subscriptionName=wins&durableSubscriptionName=loses":                 {Destination: orders, Subscription: "wins"},
		"topic:ep.orders?SubscriptionDurable=FALSE&&subscriptionScope=Instance":               {Destination: orders, NonDurable: true, Scope: tidings.ScopeInstance},
		"topic:ep.orders?subscriptionShared=false&selector=type+%3D+'A'":                      {Destination: orders, Unshared: true, Selector: "type = 'A'"},
		"topic:ep.orders?selector=RAW((n+1>2) AND a LIKE '%&%')&clientId=RAW(y)":              {Destination: orders, Selector: "(n+1>2) AND a LIKE '%&%'", ClientID: "y"},
	}
	badEndpoints = map[string]string{
		"jms:topic:":                            "has no name",
		"jms:temp:queue:x":                      "temporary",
		"topic:t?durableName=x":                 `unknown option "durablename"; the options are selector, clientId`,
		"queue:q?durableSubscriptionName=x":     "is for topics",
		"topic:t?clientId=a&clientid=b":         "given twice",
		"topic:t?concurrentConsumers=0":         "from 1 to 10000",
		"topic:t?subscriptionDurable=perhaps":   "true or false",
		"topic:t?subscriptionScope=world":       "neither cluster nor instance",
		"topic:t?transacted=false":              "always transacted",
		"topic:t?selector=a LIKE '%'":           "RAW(...)",
		"topic:t?selector=RAW(a":                "not closed",
		strings.Repeat("q", maxEndpointBytes+1): "over the limit",
	}
)

func TestParseEndpoint(t *testing.T) {
	for uri, expected := range goodEndpoints {
		got, err := ParseEndpoint(uri)
		require.NoError(t, err, uri)
		assert.Equal(t, expected, got, uri)
	}
	for uri, complaint := range badEndpoints {
		_, err := ParseEndpoint(uri)
		assert.ErrorContains(t, err, complaint)
	}
}

func FuzzParseEndpoint(f *testing.F) {
	for uri := range goodEndpoints {
		f.Add(uri)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := ParseEndpoint(text); err == nil {
			require.False(t, a.Destination.IsZero())
			require.LessOrEqual(t, a.Concurrency, maxConcurrency)
		}
		if uri := "topic:t?selector=" + url.QueryEscape(text); len(uri) <= maxEndpointBytes {
			a, err := ParseEndpoint(uri)
			require.NoError(t, err)
			require.Equal(t, Activation{Destination: tidings.Topic("t"), Selector: text}, a)
		}
	})
}

func TestSettingsBeatCode(t *testing.T) {
	settings := Settings{
		Channels:  map[string]string{"orders": "queue:Consumer.{application}-{listener}.VirtualTopic.orders"},
		Listeners: map[string]string{"audit": "topic:all?concurrentConsumers=2"},
	}
	code := Activation{Destination: orders, Selector: "a = 1", Concurrency: 4}
	for l, expected := range map[[2]string]Activation{
		{"mail", "other"}:   code,
		{"mail", "orders"}:  {Destination: tidings.Queue("Consumer.shop-mail.VirtualTopic.orders"), Selector: "a = 1", Concurrency: 4},
		{"audit", "orders"}: {Destination: tidings.Topic("all"), Selector: "a = 1", Concurrency: 2},
	} {
		got, err := settings.activation("shop", Listener{Name: l[0], Channel: l[1], Activation: code})
		require.NoError(t, err)
		assert.Equal(t, expected, got)
	}
}

func TestGeneratedNamesAreStable(t *testing.T) {
	assert.Equal(t, "shop.order-mail", generateName("shop", "order-mail"))
	assert.Equal(t, "my_2Eshop.a_5Fb_7C.pod-1", generateName("my.shop", "a_b|", "pod-1"))
}

func TestGeneratedNamesNeverCollide(t *testing.T) {
	long := strings.Repeat("x", 200)
	parts := []string{"a", "b", "a.b", "a_2Eb", "a_b", ".", "_", "A", "é", long + "1", long + "2"}
	legal, seen := regexp.MustCompile(`^[\w.-]{1,128}$`), map[string]bool{}
	for _, application := range parts {
		for _, listener := range parts {
			names := []string{generateName(application, listener)}
			for _, instance := range parts {
				names = append(names, generateName(application, listener, instance))
			}
			for _, name := range names {
				require.Regexp(t, legal, name)
				require.False(t, seen[name], name)
				seen[name] = true
			}
		}
	}
}
