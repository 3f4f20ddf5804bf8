package stomp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidings-mq/tidings/internal/wire/stomp"
)

// parseAll feeds a parser so many bytes at a time, as a socket would.
func parseAll(v stomp.Version, stream string, chunk int) ([]stomp.Frame, error) {
	p := stomp.Parser{Version: v, MaxHeaderBytes: 1000, MaxBodyBytes: 100}
	var frames []stomp.Frame
	var data []byte
	for piece := range slices.Chunk([]byte(stream), chunk) {
		data = append(data, piece...)
		for {
			f, used, err := p.Next(data)
			if err != nil {
				return frames, err
			}
			if data = data[used:]; f == nil {
				break
			}
			frames = append(frames, frame(f.Command, string(f.Body)))
			frames[len(frames)-1].Headers = append([]stomp.Header(nil), f.Headers...)
		}
	}
	return frames, nil
}

func frame(command, body string, headers ...string) stomp.Frame {
	f := stomp.Frame{Command: command, Body: []byte(body)}
	for pair := range slices.Chunk(headers, 2) {
		f.Headers = append(f.Headers, stomp.Header{Name: pair[0], Value: pair[1]})
	}
	return f
}

func TestFramesParseHoweverTheyAreDivided(t *testing.T) {
	for name, c := range map[string]struct {
		version stomp.Version
		stream  string
		want    stomp.Frame
	}{
		"plain":        {stomp.V12, "SEND\na:1\nb:\n\nhi\n\n\x00", frame("SEND", "hi\n\n", "a", "1", "b", "")},
		"bare":         {stomp.V12, "BEGIN\n\n\x00", frame("BEGIN", "")},
		"untidy":       {stomp.V12, "\r\n\n\uFEFFsend\r\na:1\r\n\r\nhi\x00\x00\r\n", frame("SEND", "hi", "a", "1")},
		"length":       {stomp.V12, "SEND\ncontent-length:3\n\na\x00b\x00", frame("SEND", "a\x00b", "content-length", "3")},
		"escapes":      {stomp.V12, "SEND\n" + `a\cb:\\n\n\r:` + "\n\n\x00", frame("SEND", "", "a:b", "\\n\n\r:")},
		"no escapes":   {stomp.V10, "SEND\n" + `a:C:\temp` + "\n\n\x00", frame("SEND", "", "a", `C:\temp`)},
		"repeat":       {stomp.V12, "SEND\na:1\nb:2\na:3\n\n\x00", frame("SEND", "", "a", "1", "b", "2")},
		"many repeats": {stomp.V12, "SEND\na:1\n" + strings.Repeat("a:2\n", 50) + "\n\x00", frame("SEND", "", "a", "1")},
	} {
		for chunk := 1; chunk <= 2*len(c.stream); chunk++ {
			got, err := parseAll(c.version, c.stream+c.stream, chunk)
			require.NoError(t, err, name)
			require.Equal(t, []stomp.Frame{c.want, c.want}, got, "%s, in chunks of %d", name, chunk)
		}
	}
}

func TestBadFramesAreRefusedWithoutWaitingForMore(t *testing.T) {
	for stream, want := range map[string]string{
		"SEND\nsecret\n\n":                     "header line 1 is not of the form name:value",
		"SEND\na:\\t\n\n":                      `header "a" has an undefined escape`,
		"SEND\na:\\\n\n":                       "undefined escape",
		"SEND\na:1\n\x00":                      "put an empty line",
		"SEND\ncontent-length:-1\n\n":          "not a number of bytes",
		"SEND\ncontent-length:1\n\né\x00":      "count bytes, not characters",
		"SEND\ncontent-length:101\n\n":         "limit of 100 bytes",
		"SEND\n\n" + strings.Repeat("x", 101):  "limit of 100 bytes",
		"SEND\na:" + strings.Repeat("x", 1000): "limit of 1000 bytes",
	} {
		for _, chunk := range []int{1, len(stream)} {
			_, err := parseAll(stomp.V12, stream, chunk)
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestTextCannotEndItsHeader(t *testing.T) {
	for v, want := range map[stomp.Version]string{
		stomp.V10: `a\cb:\r\n:\` + "\uFFFD",
		stomp.V11: `a\cb:` + "\r" + `\n\c\\` + "\uFFFD",
		stomp.V12: `a\cb:\r\n\c\\` + "\uFFFD",
	} {
		w := stomp.Begin([]byte("\n"), v, "MESSAGE")
		w.Header("a:b", "\r\n:\\\x00")
		w.Optional("absent", "")
		w.Number("n", -1)
		assert.Equal(t, fmt.Sprintf("\nMESSAGE\n%s\nn:-1\n\nbody\x00", want), string(w.End([]byte("body"))), v)
	}
}

func FuzzParser(f *testing.F) {
	f.Add("SEND\ndestination:/queue/a\nx\\c:\\n\n\nhi\x00\r\nACK\r\nid:1\r\n\r\n\x00", uint8(3))
	f.Add("SEND\ncontent-length:2\n\n\x00\x00\x00", uint8(0))
	f.Fuzz(func(t *testing.T, stream string, chunk uint8) {
		whole, wholeErr := parseAll(stomp.V12, stream, len(stream)+1)
		divided, dividedErr := parseAll(stomp.V12, stream, int(chunk)+1)
		require.Equal(t, whole, divided)
		require.Equal(t, wholeErr, dividedErr)
		for _, parsed := range whole {
			w := stomp.Begin(nil, stomp.V12, "SEND")
			for _, h := range parsed.Headers {
				w.Header(h.Name, h.Value)
			}
			// Escaping may lengthen the headers beyond the limit.
			if again, err := parseAll(stomp.V12, string(w.End(parsed.Body)), 1<<20); err == nil {
				parsed.Command = "SEND"
				require.Equal(t, []stomp.Frame{parsed}, again)
			} else {
				require.ErrorContains(t, err, "headers are longer")
			}
		}
	})
}
