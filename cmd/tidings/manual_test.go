package main

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/tidings-mq/tidings/internal/config"
	"github.com/tidings-mq/tidings/internal/testrig"
)

// A page is one Markdown file of the manual.
type page struct {
	path                  string
	blocks                []block
	spans, links, anchors []string
}

// A block is fenced code. Its language decides how it is checked; see CONTRIBUTING.md.
type block struct{ language, text string }

var notInAnchors = regexp.MustCompile(`[^\w -]`)

func readPage(t *testing.T, path string) *page {
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	p := &page{path: path}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			p.note(node, source)
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func (p *page) note(node ast.Node, source []byte) {
	switch node := node.(type) {
	case *ast.FencedCodeBlock:
		b := block{text: string(node.Lines().Value(source))}
		if node.Info != nil {
			b.language = string(node.Info.Value(source))
		}
		p.blocks = append(p.blocks, b)
	case *ast.Text:
		if node.Parent().Kind() == ast.KindCodeSpan {
			p.spans = append(p.spans, string(node.Value(source)))
		}
	case *ast.Link:
		p.links = append(p.links, string(node.Destination))
	case *ast.Image:
		p.links = append(p.links, string(node.Destination))
	case *ast.Heading:
		title := notInAnchors.ReplaceAllString(string(node.Lines().Value(source)), "")
		p.anchors = append(p.anchors, strings.ToLower(strings.ReplaceAll(title, " ", "-")))
	}
}

func pathsOf(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(testrig.Root(t), pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func TestManual(t *testing.T) {
	sources := testedSources(t)
	for _, path := range append(pathsOf(t, "*.md"), pathsOf(t, "docs/*.md")...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			p := readPage(t, path)
			p.checkLinks(t)
			for _, span := range p.spans {
				checkMention(t, span)
			}
			reader := newTerminal(t)
			for _, b := range p.blocks {
				switch b.language {
				case "console":
					reader.replay(b.text)
				case "sh", "":
					checkCommands(t, b)
				case "yaml":
					saveConfiguration(t, b.text)
				case "go", "java", "python", "js":
					for part := range strings.SplitSeq(unindented(b.text), "// ...\n") {
						assert.True(t, strings.Contains(sources, part), "no test runs this:\n%s", part)
					}
				}
			}
		})
	}
}

func TestManualPagesAreAllInTheReadme(t *testing.T) {
	readme := readPage(t, pathsOf(t, "README.md")[0])
	for _, path := range pathsOf(t, "docs/*.md") {
		assert.Contains(t, readme.links, "docs/"+filepath.Base(path))
	}
}

func (p *page) checkLinks(t *testing.T) {
	for _, link := range p.links {
		target, err := url.Parse(link)
		if !assert.NoError(t, err) || target.IsAbs() {
			continue
		}
		path := p.path
		if target.Path != "" {
			path = filepath.Join(filepath.Dir(p.path), target.Path)
		}
		if _, err := os.Stat(path); assert.NoError(t, err) && target.Fragment != "" {
			assert.Contains(t, readPage(t, path).anchors, target.Fragment, link)
		}
	}
}

// saveConfiguration leaves a valid configuration for the page's later commands.
func saveConfiguration(t *testing.T, yaml string) {
	c, err := config.Parse("tidings.yaml", []byte(yaml))
	require.NoError(t, err)
	assert.NoError(t, c.Check())
	require.NoError(t, os.WriteFile("tidings.yaml", []byte(yaml), 0o600))
}

var indentation = regexp.MustCompile(`(?m)^[ \t]+`)

func unindented(code string) string { return indentation.ReplaceAllString(code, "") }

// examplePath matches the files that the manual may quote. Tests run them all.
var examplePath = regexp.MustCompile(`(?i)example|Cases\.java$`)

func testedSources(t *testing.T) string {
	var all strings.Builder
	files := os.DirFS(testrig.Root(t))
	require.NoError(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains(testrig.NotSources, entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || !examplePath.MatchString(path):
			return nil
		}
		content, err := fs.ReadFile(files, path)
		all.Write(content)
		return err
	}))
	return unindented(all.String())
}
