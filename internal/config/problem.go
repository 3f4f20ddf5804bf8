package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxProblems is how many problems one error lists.
const maxProblems = 20

// A key is the path to a value, as errors show it: routes[2].to or queues."ep.>".
type key string

func (k key) child(name string) key {
	if name == "" || strings.ContainsAny(name, ". \"[*>\n") {
		name = strconv.Quote(name)
	}
	if k == "" {
		return key(name)
	}
	return k + "." + key(name)
}

// item counts from 1, as people do.
func (k key) item(index int) key { return key(fmt.Sprintf("%s[%d]", k, index+1)) }

// A source remembers where in which file each key was written.
type source struct {
	file  string
	lines map[key]int
}

// line finds a key, or else the nearest key above it, since a missing key has no line.
func (s source) line(k key) int {
	for k != "" {
		if line, ok := s.lines[k]; ok {
			return line
		}
		k = k[:max(strings.LastIndexAny(string(k), ".["), 0)]
	}
	return 0
}

// A Problem is one fault in a configuration.
type Problem struct {
	File string
	// Line is 0 for a value that did not come from the file.
	Line int
	Key  string
	// Text gives the cause and the remedy.
	Text string
}

func (p *Problem) Error() string {
	text := p.Text
	if p.Key != "" {
		text = p.Key + ": " + text
	}
	if p.Line > 0 {
		text = fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
	}
	return text
}

// A report gathers problems, so that one run shows them all.
type report struct {
	source

	problems []*Problem
}

func (r *report) addf(k key, format string, args ...any) {
	r.problems = append(r.problems, &Problem{r.file, r.line(k), string(k), fmt.Sprintf(format, args...)})
}

func (r *report) add(k key, err error) {
	if err != nil {
		r.addf(k, "%v", err)
	}
}

func (r *report) err() error {
	slices.SortStableFunc(r.problems, func(a, b *Problem) int { return a.Line - b.Line })
	var listed []error
	for _, p := range r.problems[:min(len(r.problems), maxProblems)] {
		listed = append(listed, p)
	}
	if more := len(r.problems) - maxProblems; more > 0 {
		listed = append(listed, fmt.Errorf("and %d more", more))
	}
	return errors.Join(listed...)
}
