package admin

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

// A page is in Prometheus's text format, which keeps a family's samples together.
// Each scrape writes it from the engines' figures, so nothing is kept between two.
type page struct {
	order    []*bytes.Buffer
	families map[string]*bytes.Buffer
	current  *bytes.Buffer
}

func (p *page) send(to io.Writer) {
	for _, family := range p.order {
		_, _ = family.WriteTo(to) // a scraper that has left needs no more
	}
}

// An exposition adds to a page, with some labels on every sample.
type exposition struct {
	*page

	labels string
}

func newExposition() exposition { return exposition{page: &page{families: map[string]*bytes.Buffer{}}} }

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (x exposition) with(label, text string) exposition {
	x.labels += fmt.Sprintf(`,%s="%s"`, label, labelEscaper.Replace(strings.ToValidUTF8(text, "\uFFFD")))
	return x
}

func (x exposition) family(name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	x.declare(name, kind, help)
}

// declare makes a family the one that samples are added to.
func (x exposition) declare(name, kind, help string) {
	if x.current = x.families[name]; x.current == nil {
		x.current = new(bytes.Buffer)
		x.families[name], x.order = x.current, append(x.order, x.current)
		fmt.Fprintf(x.current, "# HELP tidings_%[1]s %[2]s\n# TYPE tidings_%[1]s %[3]s\n", name, help, kind)
	}
}

func (x exposition) sample(name string, value any) {
	if x.labels != "" {
		name += "{" + x.labels[1:] + "}"
	}
	fmt.Fprintf(x.current, "tidings_%s %v\n", name, value)
}

func (x exposition) single(name, help string, value any) {
	x.family(name, help)
	x.sample(name, value)
}
