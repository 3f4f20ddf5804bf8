package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

// A printer writes a command's result for people, or as JSON.
type printer struct {
	command *cobra.Command
	useJSON bool
}

func (p *printer) attach(command *cobra.Command) {
	p.command = command
	command.Flags().BoolVar(&p.useJSON, "json", false, "print the result as JSON")
}

func (p *printer) print(result any, forPeople func(*sheet)) error {
	if p.useJSON {
		return json.NewEncoder(p.command.OutOrStdout()).Encode(result)
	}
	s := &sheet{tabwriter.NewWriter(p.command.OutOrStdout(), 0, 0, 2, ' ', 0)}
	forPeople(s)
	return s.columns.Flush()
}

// progress returns a bar, which shows on a terminal once the work takes a while.
// A total of -1 is unknown.
func (p *printer) progress(what string, total int64, inBytes bool) *progressbar.ProgressBar {
	out := p.command.ErrOrStderr()
	if !isTerminal(out) {
		out = io.Discard
	}
	return progressbar.NewOptions64(cmp.Or(total, -1), progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(what),
		progressbar.OptionShowBytes(inBytes), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(progressInterval), progressbar.OptionSetSpinnerChangeInterval(0))
}

const progressInterval = 200 * time.Millisecond

// A sheet lines up the cells of adjacent rows. Names and bodies come from clients,
// so no control character in them reaches the terminal.
type sheet struct{ columns *tabwriter.Writer }

func (s *sheet) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = strings.Map(onOneLine, fmt.Sprint(cell))
	}
	fmt.Fprintln(s.columns, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

func (s *sheet) line(format string, arguments ...any) { s.row(fmt.Sprintf(format, arguments...)) }

// field writes a row, unless the value is empty.
func (s *sheet) field(name, value string) {
	if value != "" {
		s.row(name, value)
	}
}

// heading begins a further table.
func (s *sheet) heading(cells ...any) {
	s.row()
	s.row(cells...)
}

func onOneLine(r rune) rune {
	if unicode.IsSpace(r) {
		return ' '
	}
	return harmlessOnTerminal(r)
}

func counted(n int, noun string) string { return english.Plural(n, noun, "") }

func ageOf(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return max(time.Since(t), 0).Round(time.Second).String()
}

func clockOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02 15:04:05.000")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
