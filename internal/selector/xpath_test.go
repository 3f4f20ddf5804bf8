package selector_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/message"
	"github.com/tidings-mq/tidings/internal/selector"
)

const orderXML = "\ufeff<?xml version='1.0' encoding='ISO-8859-1'?>\r\n" + `<order id="7" xmlns:s="urn:shop">
	<item sku="a" price="10">tea &amp; <![CDATA[café]]></item><!-- remark -->
	<item sku="b" price="32"/>
	<s:group> 101 </s:group>
</order>`

func xmlSubject(text string) *subject {
	return &subject{
		fields: fields{"GROUPID": int32(101), "note": "<b>'"},
		body:   message.Body{Kind: message.TextBody, Data: []byte(text)},
	}
}

func TestXPathSelectors(t *testing.T) {
	for text, want := range map[string]bool{
		"/order":              true,
		"/invoice":            false,
		"/order/@id = 7":      true,
		"/order/@id = 8":      false,
		"//item[2][@sku='b']": true,
		"//item[last()]/preceding-sibling::item/../@id": true,
		"//item[text()='tea & café']":                   true,
		"/order/s:group = 101":                          true,
		"//*[namespace-uri()='urn:shop']":               true,
		"/order[@id='$metadata' or @id=7]":              true,
		"XPATH '//item[@sku=''a'']'":                    true,
		"xpath 'sum(//item/@price) = 42'":               true,
		"XPATH 'count(//none)'":                         false,
		"XPATH 'string(/order/@id)'":                    true,
		"GROUPID = 101 AND NOT XPATH '/invoice'":        true,
		"$metadata/property[name='GROUPID']":            true,
		"$metadata/property[name='OTHER']":              false,
		"$metadata/property[name='GROUPID'] = '101'":    true,
		"$metadata/property[name='GROUPID']/value > 99": true,
		"$metadata/property[name='JMSType'] = 'order'":  true,
		"$metadata/property[name='JMSPriority'] = 7":    true,
		"$metadata/property[name='JMSCorrelationID']":   false,
		"$metadata//b":             false,
		"$metadataVersion IS NULL": true,
	} {
		assert.Equal(t, want, parse(t, text, selector.Options{}).Matches(xmlSubject(orderXML)), text)
	}
}

func TestXPathReadsBytesInTheirDeclaredEncoding(t *testing.T) {
	m := xmlSubject("<?xml version='1.0' encoding='ISO-8859-1'?><a>caf\xe9</a>")
	m.body.Kind = message.BytesBody
	assert.True(t, parse(t, "/a = 'café'", selector.Options{}).Matches(m))
}

func TestXPathMatchesNoMalformedOrOversizedBody(t *testing.T) {
	nest := func(depth int) string { return strings.Repeat("<a>", depth) + strings.Repeat("</a>", depth) }
	file := filepath.Join(t.TempDir(), "entity")
	require.NoError(t, os.WriteFile(file, []byte("text"), 0o600))
	s := parse(t, "/a", selector.Options{})
	assert.True(t, s.Matches(xmlSubject(nest(100))))
	for name, body := range map[string]string{
		"not XML":         `{"a": 1}`,
		"unclosed":        "<a><b></b>",
		"mismatched":      "<a></b>",
		"deep":            nest(101),
		"large":           "<a>" + strings.Repeat("x", selector.DefaultLimits.XMLBytes) + "</a>",
		"internal entity": `<!DOCTYPE a [<!ENTITY e "text">]><a>&e;</a>`,
		"external entity": `<!DOCTYPE a [<!ENTITY e SYSTEM "file://` + file + `">]><a>&e;</a>`,
	} {
		assert.False(t, s.Matches(xmlSubject(body)), name)
	}
}

func TestXPathWorkIsBounded(t *testing.T) {
	m := xmlSubject("<a>" + strings.Repeat("<b/>", 2000) + "<c/></a>")
	assert.True(t, parse(t, "//*[name()='c']", selector.Options{}).Matches(m))
	assert.False(t, parse(t, "//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]", selector.Options{}).Matches(m))
}

func TestKeys(t *testing.T) {
	for text, want := range map[string]string{
		"GROUPID":          "101",
		` "GROUPID" `:      "101",
		"no-such.property": "",
		"/order/@id":       "7",
		"/order/s:group":   "101",
		"/order/none":      "",
		"XPATH 'concat(/order/@id, ''-'', //@sku)'": "7-a",
		"XPATH 'count(//item)'":                     "2",
		"XPATH 'number(//none)'":                    "",
		"$metadata/property[name='GROUPID']":        "101",
		"$metadata/property[name='note']/value":     "<b>'",
	} {
		key, err := selector.ParseKey(text, selector.Options{})
		require.NoError(t, err)
		got, ok := key.Of(xmlSubject(orderXML))
		assert.Equal(t, want != "", ok, text)
		if ok {
			assert.Equal(t, want, got, text)
		}
	}
	for _, text := range []string{"", "a = 1", "/a[", "a b"} {
		_, err := selector.ParseKey(text, selector.Options{})
		assert.Error(t, err, text)
	}
}
