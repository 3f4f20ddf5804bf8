package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

// A Duration is written like 250ms, 1h30m or 7d.
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	written := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	if days, err := strconv.ParseUint(strings.TrimSuffix(written, "d"), 10, 16); err == nil && strings.HasSuffix(written, "d") {
		*d = Duration(time.Duration(days) * day)
		return nil
	}
	parsed, err := time.ParseDuration(written)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write a number and a unit, such as 500ms, 30s, 5m, 2h or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String uses the largest unit that the duration is a whole number of.
func (d Duration) String() string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d > 0 && time.Duration(d)%unit.length == 0 {
			return fmt.Sprint(int64(d)/int64(unit.length), unit.name)
		}
	}
	return time.Duration(d).String()
}

// A Size is a number of bytes, written like 4096, 64KiB or 10GB.
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler]. It refuses commas, since
// 1,500MB means different sizes to different people.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes == 0 || bytes > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size; write a number above 0 and a unit, such as 64KiB, 100MiB or 1.5GB", text)
	}
	*s = Size(bytes)
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String is exact, unlike the usual rounded forms.
func (s Size) String() string {
	count, unit := int64(s), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if count == 0 || count%1024 != 0 {
			break
		}
		count, unit = count/1024, larger
	}
	return fmt.Sprint(count, unit)
}
