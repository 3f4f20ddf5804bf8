//go:build linux

package main

import (
	"html/template"
	"io"
	"slices"
)

// The chart's geometry, in pixels.
const (
	panelWidth  = 400
	panelHeight = 150
	panelsInRow = 2
	titleHeight = 40
	barPitch    = 21
	longestBar  = 190
)

var chartTemplate = template.Must(template.New("").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {{.Width}} {{.Height}}" width="{{.Width}}" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>Each broker through its best client</title>
<rect width="100%" height="100%" fill="#fff"/>
{{range .Panels}}<g transform="translate({{.X}} {{.Y}})">
<text x="12" y="26"><tspan font-size="14" font-weight="bold">{{.Title}}</tspan><tspan dx="8" fill="#59636e">{{.Unit}}</tspan></text>
{{range .Bars}}<g transform="translate(140 {{.Y}})"><text x="-8" y="12" text-anchor="end">{{.Label}}</text><rect width="{{.Length}}" height="16" fill="{{if .Ours}}#0969da{{else}}#9aa4ae{{end}}"/><text x="{{.Length}}" dx="6" y="12">{{.Value}}</text></g>
{{end}}</g>
{{end}}</svg>
`))

type panel struct {
	X, Y        int
	Title, Unit string
	Bars        []bar
}

type bar struct {
	Y, Length    int
	Label, Value string
	Ours         bool
}

// writeChart draws a panel for each section that compares brokers.
func (r *report) writeChart(w io.Writer) error {
	var panels []panel
	for _, s := range r.Sections {
		if p := s.panel(); len(p.Bars) > 1 {
			p.X, p.Y = len(panels)%panelsInRow*panelWidth, len(panels)/panelsInRow*panelHeight
			panels = append(panels, p)
		}
	}
	rows := (len(panels) + panelsInRow - 1) / panelsInRow
	return chartTemplate.Execute(w, map[string]any{
		"Width": panelsInRow * panelWidth, "Height": rows * panelHeight, "Panels": panels,
	})
}

// panel has a bar for each broker's best row.
func (s *section) panel() panel {
	p := panel{Title: s.Title(), Unit: "deliveries/s"}
	value := func(r *row) float64 { return r.Median().Rate }
	if s.FixedRate {
		p.Unit, value = "p99 in ms, lower is better", func(r *row) float64 { return r.Median().P99Milliseconds }
	}
	var (
		best    []*row
		longest float64
	)
	for _, r := range s.Ranked() {
		if !slices.ContainsFunc(best, func(other *row) bool { return other.Broker == r.Broker }) {
			best, longest = append(best, r), max(longest, value(r))
		}
	}
	for i, r := range best {
		p.Bars = append(p.Bars, bar{
			Y: titleHeight + i*barPitch, Length: max(1, int(longestBar*value(r)/longest)),
			Label: r.Broker + ", " + r.Client, Value: figure(value(r)), Ours: r.Broker == tidingsName,
		})
	}
	return p
}
