package openwire

import (
	"bytes"
	"compress/zlib"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var sampleMap = []Entry{
	{"null", nil}, {"bool", true}, {"byte", int8(-1)}, {"char", Char('é')}, {"short", int16(-2)},
	{"int", int32(-3)}, {"long", int64(-4)}, {"double", 0.5}, {"float", float32(0.25)},
	{"näme📦", "a\x00📦"}, {"long string", strings.Repeat("é", 40000)}, {"bytes", []byte{1}},
	{"map", []Entry{{"list", []any{int32(1), "two"}}}}, {"last", ""},
}

func TestMapsKeepTheirTypes(t *testing.T) {
	encoded, err := AppendMap(nil, sampleMap)
	require.NoError(t, err)
	require.NoError(t, CheckMap(encoded, nil))
	got, err := ReadMap(encoded)
	require.NoError(t, err)
	require.Equal(t, sampleMap, got)
	for _, e := range sampleMap {
		require.Equal(t, e.Value, Lookup(encoded, e.Name))
	}
	require.Nil(t, Lookup(encoded, "list"))
}

func TestTextIsJavasModifiedUTF8(t *testing.T) {
	java := Text("a\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb3\xa6")
	require.Equal(t, java, TextOf("a\x00é📦"))
	require.Equal(t, "a\x00é📦", java.String())
	require.Equal(t, "\uFFFDx", Text("\xed\xa0\xbdx").String(), "a lone surrogate")
}

func TestHostileMapsAreRefused(t *testing.T) {
	const oneEntry = "\x00\x00\x00\x01\x00\x00"
	for name, encoded := range map[string]string{
		"a count beyond the data":  "\x7f\xff\xff\xff",
		"a negative count":         "\xff\xff\xff\xfe",
		"a length beyond the data": oneEntry + "\x0a\x7f\xff\xff\xff",
		"a negative length":        oneEntry + "\x0a\xff\xff\xff\xff",
		"an unknown tag":           oneEntry + "\x63",
		"deep nesting":             oneEntry + strings.Repeat("\x0c\x00\x00\x00\x01", MaxDepth+1) + "\x00",
		"too many values":          oneEntry + "\x0c\x00\x20\x00\x00" + strings.Repeat("\x00", MaxValues),
	} {
		require.ErrorIs(t, CheckMap([]byte(encoded), nil), ErrMalformed, name)
		_, err := ReadMap([]byte(encoded))
		require.ErrorIs(t, err, ErrMalformed, name)
	}
}

func deflate(t *testing.T, prefix string, data []byte) []byte {
	out := bytes.NewBufferString(prefix)
	w, err := zlib.NewWriterLevel(out, zlib.BestSpeed)
	require.NoError(t, err)
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

func TestCompressedBodiesInflateWithinABound(t *testing.T) {
	m := Message{Kind: TypeBytesMessage, Compressed: true, Content: deflate(t, "\x7f\xff\xff\xff", []byte("raw"))}
	body, err := m.Body()
	require.NoError(t, err)
	require.Equal(t, "raw", string(body), "the stated size is not trusted")

	m.Kind, m.Content = TypeObjectMessage, deflate(t, "", make([]byte, 1<<20))
	require.True(t, m.InflatesBeyond(1<<20-1))
	require.False(t, m.InflatesBeyond(1<<20))
}

func FuzzMap(f *testing.F) {
	encoded, err := AppendMap(nil, append(sampleMap[:10:10], sampleMap[11:]...))
	require.NoError(f, err)
	f.Add(encoded)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		entries, err := ReadMap(encoded)
		require.Equal(t, err == nil, CheckMap(encoded, nil) == nil)
		if err != nil {
			return
		}
		if again, err := AppendMap(nil, entries); err == nil {
			require.NoError(t, CheckMap(again, nil))
		}
	})
}
