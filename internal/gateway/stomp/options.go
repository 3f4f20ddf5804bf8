package stomp

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	wire "github.com/tidings-mq/tidings/internal/wire/stomp"
)

// options reads the typed headers of a frame, and keeps the first error.
type options struct {
	*wire.Frame
	err error
}

func (o *options) refuse(name, want string) {
	if o.err == nil {
		o.err = fmt.Errorf("header %s is %.40q, but must be %s", name, o.Get(name), want)
	}
}

func (o *options) text(names ...string) string { return strings.TrimSpace(o.Get(names...)) }

// require notes an error if a header is missing.
func (o *options) require(name string) {
	if o.text(name) == "" && o.err == nil {
		o.err = fmt.Errorf("header %s is missing", name)
	}
}

// name returns a header's value for keeping: bounded, and apart from the frame.
func (o *options) name(headers ...string) string {
	for _, header := range headers {
		if text := o.text(header); len(text) > maxNameBytes {
			o.refuse(header, fmt.Sprintf("at most %d bytes long", maxNameBytes))
		} else if text != "" {
			return strings.Clone(text)
		}
	}
	return ""
}

func (o *options) flag(name string, fallback bool) bool {
	return o.choice(name, strconv.FormatBool(fallback), "true", "false") == "true"
}

// choice returns the one of the choices that a header spells, in any letter case.
func (o *options) choice(name, fallback string, choices ...string) string {
	text := o.text(name)
	if text == "" {
		return fallback
	}
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice
		}
	}
	o.refuse(name, strings.Join(choices, " or "))
	return fallback
}

func (o *options) number(name string, fallback, least, most int64) int64 {
	text := o.text(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		o.refuse(name, fmt.Sprintf("a whole number from %d to %d", least, most))
		return fallback
	}
	return n
}

func (o *options) time(name string, fallback int64) int64 {
	return o.number(name, fallback, 0, math.MaxInt64)
}
