package activemq_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/config/activemq"
)

const shopYAML = `
listen: {openwire: ['tcp://0.0.0.0:61616'], amqp: ['0.0.0.0:5671']}
tls: {certificate: broker.crt, key: broker.key}
users:
  audit: {password-hash: (hidden), consume: ['topic:ep.>', 'queue:billing']}
  shop: {password-hash: (hidden), send: ['topic:ep.>'], consume: ['topic:ep.>', 'queue:billing'], create: ['topic:ep.>']}
queues:
  '>': {max-deliveries: 3, retry-delays: [500ms, 1s]}
  billing: {dead-letter: DLQ.billing}
  commandes.reçues: {}
  ep.>: {max-deliveries: 6, retry-delays: [1s, 3s, 9s, 10s], dead-letter: ep.Dead}
routes:
  - {from: 'queue:billing', to: ['topic:audit'], keep: true}
  - {from: 'topic:ep.orders', to: ['queue:ep.Confirmation']}
  - {from: 'topic:ep.orders', selector: total > 100, to: ['queue:ep.Review']}
virtual-topics: [{topics: ep.events.>, prefix: Worker.*., selector-aware: true}]
subscription-expiry: 7d
limits: {message-size: 10MiB, connections: 1000, store: 20GiB}
`

func convert(t *testing.T, text string) (c *config.Config, yaml string, notes []activemq.Note) {
	t.Helper()
	c, notes, err := activemq.Import(strings.NewReader(text), map[string]string{"shop.password": "shop-secret"})
	require.NoError(t, err)
	require.NoError(t, c.Check())
	var written strings.Builder
	require.NoError(t, c.WithoutSecrets().Write(&written))
	return c, written.String(), notes
}

func TestImport(t *testing.T) {
	file, err := os.ReadFile("testdata/shop.xml")
	require.NoError(t, err)
	c, yaml, notes := convert(t, string(file))

	assert.YAMLEq(t, shopYAML, yaml)
	require.NoError(t, bcrypt.CompareHashAndPassword([]byte(c.Users["shop"].PasswordHash), []byte("shop-secret")))
	var noted []string
	for _, note := range notes {
		noted = append(noted, fmt.Sprint(note.Line, " ", note.Setting))
		assert.NotContains(t, note.String(), "-secret")
	}
	assert.Equal(t, []string{
		`3 <broker> brokerName`,
		`10 <policyEntry queue="ep.>"> maxPageSize`,
		`40 <timeStampingBrokerPlugin>`,
		`52 <simpleAuthenticationPlugin>`,
		`56 <authenticationUser username="legacy">`,
		`77 <transportConnector name="amqp">`,
		`77 <transportConnector name="amqp">`,
		`78 <transportConnector name="mqtt">`,
	}, noted)

	_, fromWindows, _ := convert(t, "\uFEFF"+strings.ReplaceAll(string(file), "\n", "\r\n"))
	assert.Equal(t, yaml, fromWindows)
}

func TestBrokerWithoutUsersMovesToLoopback(t *testing.T) {
	c, _, notes := convert(t, `<broker><transportConnectors><transportConnector uri="tcp://0.0.0.0:61617"/></transportConnectors></broker>`)
	assert.Equal(t, []string{"127.0.0.1:61617"}, c.Listen.OpenWire)
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0].Text, "there are no users")
}

func TestTargetWithUnknownSelectorIsNotedAndGetsNothing(t *testing.T) {
	c, _, notes := convert(t, `<broker><compositeTopic name="t" forwardOnly="false">
		<filteredDestination selector="${filter}" queue="q"/></compositeTopic></broker>`)
	assert.Empty(t, c.Routes)
	assert.Contains(t, fmt.Sprint(notes), "--properties")
}

func TestReadersOfAConsumerQueueMayReadItsVirtualTopic(t *testing.T) {
	for queue, topics := range map[string][]string{
		">":                               {"topic:VirtualTopic.>"},
		"Consumer.mail.*.orders":          {"topic:VirtualTopic.orders"},
		"Consumer.*.VirtualTopic.ep.>":    {"topic:VirtualTopic.ep.>"},
		"Consumer.mail":                   nil,
		"Producer.mail.VirtualTopic.ep.>": nil,
	} {
		c, _, _ := convert(t, `<broker><simpleAuthenticationPlugin anonymousAccessAllowed="true"/>
			<authorizationPlugin><authorizationEntry queue="`+queue+`" read="anonymous"/></authorizationPlugin></broker>`)
		assert.Equal(t, append([]string{"queue:" + queue}, topics...), c.Users["anonymous"].Consume)
	}
}

func TestUnusableFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"<configuration><core/></configuration>": "no <broker> element",
		"<beans>\n<broker></beans>":              "line 2",
		strings.Repeat("<a>", 1000):              "nested more than",
	} {
		_, _, err := activemq.Import(strings.NewReader(text), nil)
		assert.ErrorContains(t, err, want)
	}
}
