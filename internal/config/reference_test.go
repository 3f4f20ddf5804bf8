package config

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/broker"
	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/selector"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/" + name)
	require.NoError(t, err)
	return string(page)
}

// keysOf lists the keys below a type, in the form that the reference uses.
func keysOf(prefix string, t reflect.Type) (keys []string) {
	switch {
	case t.Kind() == reflect.Map:
		return keysOf(prefix+".NAME", t.Elem())
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return keysOf(prefix+"[]", t.Elem())
	case t.Kind() != reflect.Struct:
		return []string{strings.TrimPrefix(prefix, ".")}
	}
	for _, field := range keyFields(t) {
		keys = append(keys, keysOf(prefix+"."+keyName(field), field.Type)...)
	}
	return keys
}

func TestReferenceListsEveryKeyWithItsDefault(t *testing.T) {
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z][^`]*)` \\|([^|]*)\\|").FindAllStringSubmatch(readPage(t, "configuration.md"), -1) {
		documented[row[1]] = strings.Trim(row[2], " `")
	}
	assert.ElementsMatch(t, keysOf("", reflect.TypeFor[Config]()), slices.Collect(maps.Keys(documented)))

	defaults := map[string]any{
		"data":                        DefaultData,
		"queues.NAME.max-deliveries":  engine.DefaultPolicy.MaxDeliveries,
		"queues.NAME.dead-letter":     engine.DefaultPolicy.DeadLetter,
		"duplicate-window":            Duration(engine.DefaultDuplicateWindow),
		"virtual-topics[].topics":     engine.DefaultVirtualTopic.Topics,
		"virtual-topics[].prefix":     engine.DefaultVirtualTopic.Prefix,
		"limits.message-size":         Size(broker.DefaultLimits.MessageBytes),
		"limits.header-size":          Size(broker.DefaultLimits.HeaderBytes),
		"limits.connections":          broker.DefaultLimits.Connections,
		"limits.login-timeout":        Duration(broker.DefaultLimits.LoginTimeout),
		"limits.login-size":           Size(broker.DefaultLimits.LoginBytes),
		"limits.stall-timeout":        Duration(broker.DefaultLimits.StallTimeout),
		"limits.selector-size":        Size(selector.DefaultLimits.TextBytes),
		"limits.selector-depth":       selector.DefaultLimits.Nesting,
		"limits.xml-size":             Size(selector.DefaultLimits.XMLBytes),
		"limits.xml-depth":            selector.DefaultLimits.XMLDepth,
		"limits.destinations":         engine.DefaultLimits.Destinations,
		"limits.consumers":            engine.DefaultLimits.Consumers,
		"limits.transaction-messages": engine.DefaultLimits.TransactionMessages,
		"limits.duplicate-keys":       engine.DefaultLimits.DuplicateKeys,
	}
	for protocol, address := range DefaultAddresses {
		defaults["listen."+protocol] = address
	}
	for key, value := range defaults {
		assert.Equal(t, fmt.Sprint(value), documented[key], key)
	}
}

func TestDocumentedExamplesAreValid(t *testing.T) {
	for _, page := range []string{"configuration.md", "security.md"} {
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readPage(t, page), -1)
		require.NotEmpty(t, examples)
		for _, example := range examples {
			c, err := Parse(page, []byte(example[1]))
			require.NoError(t, err)
			assert.NoError(t, c.Check())
		}
	}
}
