package message

import (
	"slices"
	"strings"
)

// A Kind says how a destination treats its messages. The values are stored.
type Kind uint8

// The kinds of destination.
const (
	Queue Kind = iota
	Topic
	TempQueue
	TempTopic
)

var kindNames = [...]string{"queue", "topic", "temp-queue", "temp-topic"}

func (k Kind) String() string { return kindNames[k] }

// IsTopic reports whether each subscriber gets its own copy of a message.
func (k Kind) IsTopic() bool { return k == Topic || k == TempTopic }

// IsTemporary reports whether the destination ends with the connection that made it.
func (k Kind) IsTemporary() bool { return k == TempQueue || k == TempTopic }

// A Destination names a queue or a topic. One with an empty name means none.
type Destination struct {
	Kind Kind
	Name string
}

// ParseDestination reads `queue:NAME`, `topic:NAME` or their temporary forms. A
// name with no prefix has the given kind. A `jms:` before the prefix and slashes
// before the name are ignored.
func ParseDestination(text string, kind Kind) Destination {
	text = strings.TrimPrefix(strings.TrimSpace(text), "jms:")
	if prefix, name, ok := strings.Cut(text, ":"); ok {
		if i := slices.Index(kindNames[:], prefix); i >= 0 {
			kind, text = Kind(i), name
		}
	}
	return Destination{kind, strings.TrimLeft(text, "/")}
}

// String returns the form that [ParseDestination] reads.
func (d Destination) String() string { return d.Kind.String() + ":" + d.Name }

// IsZero reports whether d names nothing.
func (d Destination) IsZero() bool { return d.Name == "" }

// Members appends the distinct destinations that d names: itself, or each part
// of a composite name such as `a,topic://b`.
func (d Destination) Members(members []Destination) []Destination {
	for part := range strings.SplitSeq(d.Name, ",") {
		member := ParseDestination(part, d.Kind)
		if !member.IsZero() && !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	return members
}

// IsPattern reports whether a name has a wildcard: a `*` segment, which matches
// one dot-separated segment, or a final `>`, which matches zero or more.
func IsPattern(name string) bool {
	if !strings.ContainsAny(name, "*>") {
		return false
	}
	segments := strings.Split(name, ".")
	return slices.Contains(segments, "*") || segments[len(segments)-1] == ">"
}

// Match reports whether a name fits a pattern. See [IsPattern].
func Match(pattern, name string) bool {
	for pattern != ">" {
		want, patternRest, patternGoesOn := strings.Cut(pattern, ".")
		got, nameRest, nameGoesOn := strings.Cut(name, ".")
		if want != "*" && want != got {
			return false
		}
		if !patternGoesOn || !nameGoesOn {
			return !nameGoesOn && (!patternGoesOn || patternRest == ">")
		}
		pattern, name = patternRest, nameRest
	}
	return true
}

// CompareSpecificity orders patterns from the least specific to the most: at the
// first segment where they differ, `>` comes before `*`, and `*` before a name.
func CompareSpecificity(a, b string) int {
	ranks := func(pattern string) []int {
		var r []int
		for segment := range strings.SplitSeq(pattern, ".") {
			r = append(r, -slices.Index([]string{"*", ">"}, segment))
		}
		return append(r, 1)
	}
	return slices.Compare(ranks(a), ranks(b))
}
