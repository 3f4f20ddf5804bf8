package xmltext_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidings-mq/tidings/internal/xmltext"
)

func TestDocumentsReadAlikeInEveryEncoding(t *testing.T) {
	for name, c := range map[string]struct {
		declared string
		saved    encoding.Encoding
	}{
		"UTF-8":                 {"UTF-8", unicode.UTF8},
		"Latin-1":               {"ISO-8859-1", charmap.ISO8859_1},
		"UTF-16":                {"UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		"saved again as UTF-16": {"UTF-8", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		"saved again as UTF-8":  {"ISO-8859-1", unicode.UTF8BOM},
	} {
		document, err := c.saved.NewEncoder().Bytes([]byte("<?xml version='1.0' encoding='" + c.declared + "'?>\r\n<a>café</a>"))
		require.NoError(t, err)
		var text string
		require.NoError(t, xmltext.Decoder(document).Decode(&text), name)
		require.Equal(t, "café", text, name)
	}
}
