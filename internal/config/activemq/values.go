package activemq

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidings-mq/tidings/internal/config"
)

// flag returns a boolean attribute in any of Spring's spellings.
func (e *element) flag(name string, fallback bool) bool {
	spellings := map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}
	e.convert(name, func(value string) bool {
		set, known := spellings[strings.ToLower(strings.TrimSpace(value))]
		if known {
			fallback = set
		}
		return known
	})
	return fallback
}

func (e *element) number(name string, fallback float64) float64 {
	e.convert(name, func(value string) bool {
		number, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		usable := err == nil && math.Abs(number) < 1e12
		if usable {
			fallback = number
		}
		return usable
	})
	return fallback
}

func milliseconds(count float64) config.Duration {
	return config.Duration(time.Duration(max(count, 0)) * time.Millisecond)
}

// parseSize reads sizes such as "100 gb", whose units are binary in ActiveMQ.
func parseSize(text string) (size config.Size, ok bool) {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "b")
	if strings.ContainsAny(text, "kmgt") && !strings.HasSuffix(text, "i") {
		text += "i"
	}
	err := size.UnmarshalText([]byte(text + "b"))
	return size, err == nil
}
