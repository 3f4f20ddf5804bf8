//go:build linux

package main

import (
	_ "embed"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

//go:embed results.md.tmpl
var markdownText string

var markdownTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"figure": figure,
	"ratio":  ratio,
	"mib":    func(bytes uint64) float64 { return float64(bytes) / (1 << 20) },
	"code":   func(text string) string { return "`" + strings.NewReplacer("`", "'", "\n", " ").Replace(text) + "`" },
}).Parse(markdownText))

func (r *report) writeMarkdown(w io.Writer) error { return markdownTemplate.Execute(w, r) }

// figure prints at least three significant digits, and a dash for what was not measured.
func figure(value float64) string {
	switch {
	case value == 0:
		return "–"
	case value >= 100:
		return message.NewPrinter(language.English).Sprintf("%.0f", value)
	}
	return strconv.FormatFloat(value, 'f', 2-int(math.Floor(math.Log10(value))), 64)
}

func ratio(ours, theirs float64) string {
	if ours == 0 || theirs == 0 {
		return figure(0)
	}
	return strconv.FormatFloat(ours/theirs, 'f', 2, 64) + "x"
}

// A match sets a row of Tidings against the best peer's.
type match struct {
	Client       string
	Peer         *row
	Ours, Theirs sample
}

// Matches compares each broker's best client, then the brokers through each client that they share.
func (s *section) Matches() (matches []match) {
	add := func(label string, ours, peer *row) {
		if peer != nil {
			matches = append(matches, match{label, peer, ours.Median(), peer.Median()})
		}
	}
	ours := slices.DeleteFunc(s.Ranked(), func(r *row) bool { return r.Broker != tidingsName })
	for i, r := range ours {
		if best := s.bestPeer(""); i == 0 && best != s.bestPeer(r.Client) {
			add(r.Client, r, best)
		}
		add(r.Client, r, s.bestPeer(r.Client))
	}
	return matches
}

// OfBestPeer is a row's rate as a multiple of the best peer's.
func (s *section) OfBestPeer(r *row) string {
	if best := s.bestPeer(""); best != nil {
		return ratio(r.Median().Rate, best.Median().Rate)
	}
	return figure(0)
}
