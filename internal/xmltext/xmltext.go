// Package xmltext reads XML in the encodings that people save it in.
package xmltext

import (
	"bytes"
	"encoding/xml"
	"io"

	"golang.org/x/net/html/charset"
)

// Decoder reads a document by its byte order mark, else by its declaration, else as
// UTF-8. The mark comes first, as an editor that changes the encoding does not
// change the declaration.
func Decoder(document []byte) *xml.Decoder {
	if encoding, _, marked := charset.DetermineEncoding(document[:min(len(document), 3)], ""); marked {
		return UTF8Decoder(encoding.NewDecoder().Reader(bytes.NewReader(document)))
	}
	decoder := xml.NewDecoder(bytes.NewReader(document))
	decoder.CharsetReader = charset.NewReaderLabel
	return decoder
}

// UTF8Decoder reads a text that is UTF-8 by now, whatever its declaration says.
func UTF8Decoder(text io.Reader) *xml.Decoder {
	decoder := xml.NewDecoder(text)
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return decoder
}
