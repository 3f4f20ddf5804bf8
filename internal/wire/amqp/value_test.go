package amqp_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/wire/amqp"
)

var values = []any{
	nil, true, false, uint8(200), uint16(60000), uint32(0), uint32(255), uint32(256), uint64(0), uint64(math.MaxUint64),
	int8(-3), int16(-300), int32(-128), int32(128), int64(-1), int64(math.MinInt64), float32(1.1), 2.2,
	amqp.Char('😀'), amqp.Timestamp(-5), amqp.UUID{1, 2}, amqp.Raw{0x74, 1, 2, 3, 4},
	"", strings.Repeat("s", 256), amqp.Symbol("name"), []byte{}, make([]byte, 255),
	[]any{}, []any{nil, nil}, make([]any, 254), make([]any, 255), []any{[]any{strings.Repeat("s", 300)}, true},
	amqp.Map{}, amqp.Map{{Key: amqp.Symbol("k"), Value: amqp.Map{{Key: int32(1)}}}},
	amqp.Described{Descriptor: uint64(amqp.SelectorFilter), Value: "a = 1"},
}

func decodeBytes(b []byte) (any, error) {
	raw, _, err := amqp.Cut(b)
	if err != nil {
		return nil, err
	}
	return raw.Decode()
}

func TestValuesSurviveEncoding(t *testing.T) {
	for _, want := range values {
		b, err := amqp.Encoder("before").Value(want)
		require.NoError(t, err)
		b = b[len("before"):]
		got, err := decodeBytes(b)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		for n := range b {
			_, err := decodeBytes(b[:n])
			require.Error(t, err, "%v cut to %d bytes", want, n)
		}
	}
}

func TestEncodingsThatOnlyOthersWrite(t *testing.T) {
	for encoded, want := range map[string]any{
		"\x56\x01":                             true,
		"\x44":                                 uint64(0),
		"\xb1\x00\x00\x00\x01x":                "x",
		"\xe0\x06\x02\xa3\x01a\x01b":           []any{amqp.Symbol("a"), amqp.Symbol("b")},
		"\xe0\x07\x02\x00\x53\x01\x54\xff\x01": []any{int32(-1), int32(1)},
	} {
		got, err := decodeBytes([]byte(encoded))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestHostileValuesAreRefused(t *testing.T) {
	for name, encoded := range map[string]string{
		"list of billions":        "\xd0\x00\x00\x00\x04\xff\xff\xff\xff",
		"billions of empty items": "\xf0\x00\x00\x00\x05\xff\xff\xff\xff\x40",
		"string of gigabytes":     "\xb1\xff\xff\xff\xffx",
		"odd map":                 "\xc1\x02\x01\x40",
		"unknown format":          "\x4f",
		"deep description":        strings.Repeat("\x00\x40", 1_000_000) + "\x40",
	} {
		_, err := decodeBytes([]byte(encoded))
		var refusal *amqp.Error
		require.ErrorAs(t, err, &refusal, name)
		assert.Equal(t, amqp.DecodeError, refusal.Condition, name)
	}
}

func TestIDsHaveJMSForms(t *testing.T) {
	for text, id := range map[string]any{
		"ID:host-1":                      "ID:host-1",
		"ID:AMQP_NO_PREFIX:plain":        "plain",
		"ID:AMQP_ULONG:42":               uint64(42),
		"ID:AMQP_BINARY:0AFF":            []byte{0x0a, 0xff},
		"ID:AMQP_STRING:ID:AMQP_ULONG:1": "ID:AMQP_ULONG:1",
		"ID:AMQP_UUID:01000000-0000-0000-0000-000000000000": amqp.UUID{1},
	} {
		assert.Equal(t, text, amqp.FormatMessageID(id))
		assert.Equal(t, id, amqp.ParseID(text))
	}
	assert.Equal(t, "plain", amqp.FormatCorrelationID("plain"))
}

func TestSectionsMustBeInOrder(t *testing.T) {
	header := amqp.Encoder(nil).Header(amqp.Header{})
	data := amqp.Encoder(nil).Describe(amqp.DataSection).Binary([]byte("x"))
	value := amqp.Encoder(nil).Describe(amqp.ValueSection).Null()
	for _, bad := range [][][]byte{{data, header}, {header, header}, {value, value}, {data, value}, {{0x40}}} {
		_, err := amqp.Split(bytes.Join(bad, nil))
		require.Error(t, err, "% x", bad)
	}
	s, err := amqp.Split(bytes.Join([][]byte{header, data, []byte("\x00\xa3\x10amqp:data:binary\xa0\x01y")}, nil))
	require.NoError(t, err)
	assert.Equal(t, "xy", string(s.Data()))
}

func FuzzValue(f *testing.F) {
	for _, v := range values {
		b, err := amqp.Encoder(nil).Value(v)
		require.NoError(f, err)
		f.Add([]byte(b))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		v, err := decodeBytes(b)
		if err != nil {
			return
		}
		first, err := amqp.Encoder(nil).Value(v)
		require.NoError(t, err)
		v, err = decodeBytes(first)
		require.NoError(t, err)
		second, err := amqp.Encoder(nil).Value(v)
		require.NoError(t, err)
		require.Equal(t, first, second)
	})
}
