package selector

import (
	"fmt"
	"slices"
)

// Evidence says, for a person, what the selector finds in each field of m that it
// reads. It gives the type, since a number that was sent as a string matches nothing.
func (s *Selector) Evidence(m Subject) []string {
	w := &witness{Subject: m}
	s.Matches(w)
	return w.statements
}

// A witness is a Subject that notes what it is asked.
type witness struct {
	Subject
	statements []string
}

func (w *witness) Field(name string) any {
	value := w.Subject.Field(name)
	statement := fmt.Sprintf("%s is %v", name, value)
	switch value.(type) {
	case nil:
		statement = name + " is not set"
	case string:
		statement = fmt.Sprintf("%s is the string '%.100s'", name, value)
	}
	if !slices.Contains(w.statements, statement) {
		w.statements = append(w.statements, statement)
	}
	return value
}
