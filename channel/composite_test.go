package channel_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/channel"
)

const composite = `<?xml version="1.0" encoding="UTF-8"?>
<composite xmlns="http://docs.oasis-open.org/ns/opencsa/sca/200912" xmlns:f3="urn:fabric3.org" name="Shop">
  <component name="Mailer"><consumer name="orders" source="C"/></component>
  <channel name="C" requires="confidentiality f3:durable"><binding.jms><destination jndiName="T"/></binding.jms></channel>
  <channel name="Prices"><binding.jms><messageSelection selector="n &lt; 3"/></binding.jms></channel>
  <channel name="Jobs"><binding.jms requires="durable"><destination name="work" type="queue"/></binding.jms></channel>
  <channel name="Local"/>
</composite>
`

func TestReadComposite(t *testing.T) {
	expected := channel.Bindings{
		"C":      {Destination: tidings.Topic("T"), Durable: true},
		"Prices": {Destination: tidings.Topic("Prices"), Selector: "n < 3"},
		"Jobs":   {Destination: tidings.Queue("work"), Durable: true},
	}
	for name, text := range map[string]string{
		"clean":        composite,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(composite, "\n", "\r\n\r\n"),
		"letter case":  strings.NewReplacer("jndiName", "JNDIname", "durable", "Durable", "binding.jms", "Binding.JMS", "queue", "Queue").Replace(composite),
		"Latin-1":      strings.NewReplacer("UTF-8", "ISO-8859-1", "Shop", "Caf\xe9").Replace(composite),
	} {
		got, err := channel.ReadComposite(strings.NewReader(text))
		require.NoError(t, err, name)
		assert.Equal(t, expected, got, name)
	}
}

func TestBadCompositesAreRefused(t *testing.T) {
	for text, complaint := range map[string]string{
		``:         "no XML element",
		`<beans/>`: "not <composite>",
		`<composite><channel name="C"/><channel name="C"/></composite>`:                    "a name of its own",
		`<channel name="C" requires="f3:durable"/>`:                                        "has no binding",
		`<channel name="C"><binding.zeromq/></channel>`:                                    "<binding.zeromq> is not supported",
		`<channel name="C"><binding.jms uri="jms:topic:T"/></channel>`:                     "uri attribute",
		`<channel name="C"><binding.jms><destination type="bus"/></binding.jms></channel>`: "neither topic nor queue",
		`<!DOCTYPE c [<!ENTITY e "expanded">]><channel name="&e;"/>`:                       "entity",
		strings.Repeat("<a>", 100_000):                                                     "depth",
		strings.Repeat(" ", 8<<20+1):                                                       "over the limit",
	} {
		_, err := channel.ReadComposite(strings.NewReader(text))
		assert.ErrorContains(t, err, complaint)
	}
}
