// Package report words a document for people. Each kind of document builds one page, which package render writes in
// each format; formats.go joins the two.
//
//   - An experiment: experiment.go builds the page, from reasons.go (the decision, and why), headline.go, gates.go,
//     caveats.go, advice.go (the next step), results.go (the main tables), tests.go (for CI) and sections.go (the long
//     form). opening.go chooses what is folded.
//   - A study: study.go builds it, from what tuning.go, bisection.go or history.go says of its kind.
//   - A comparison: comparison.go.
//
// terms.go defines the words of all three, and commands.go spells the commands that they suggest.
// A new section is one function in sections.go, and a new format is one renderer with a row in Formats.
package report

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/render"
)

// Report is a document of any kind, ready to be written in any format.
type Report struct {
	writeJSON func(io.Writer) error
	build     func(form) *page.Page
	// Verbose unfolds the details.
	Verbose bool
}

// form says which parts of a page a format shows. The long one costs more to build, and has room for more rows.
type form int

const (
	short form = iota
	long
)

// Format is one way to write a report.
type Format struct {
	Name string
	// File is its name in a folder of results.
	File string

	form form
	// render is nil for JSON, which is the document itself.
	render func(io.Writer, *page.Page) error
}

// The formats that callers ask for themselves.
var (
	Text = Format{Name: "text", File: "report.txt", render: render.Text}
	HTML = Format{Name: "html", File: "report.html", render: render.HTML, form: long}
)

// Formats lists the formats of a report. The first is the default.
var Formats = []Format{
	Text,
	{Name: "json", File: "analysis.json"},
	{Name: "markdown", File: "report.md", render: render.Markdown},
	{Name: "summary", File: "summary.md", render: render.Summary},
	HTML,
	{Name: "junit", File: "junit.xml", render: render.JUnit},
}

// Write writes a report in the format.
func (f Format) Write(to io.Writer, r Report) error {
	if f.render == nil {
		return r.writeJSON(to)
	}
	p := r.build(f.form)
	p.Verbose = r.Verbose
	addTerms(p)
	return f.render(to, p)
}

// FormatNamed returns one of Formats.
func FormatNamed(name string) Format {
	return Formats[slices.IndexFunc(Formats, func(f Format) bool { return f.Name == name })]
}

// FormatNames lists the names of Formats.
func FormatNames() []string {
	var names []string
	for _, f := range Formats {
		names = append(names, f.Name)
	}
	return names
}

func asJSON[D any](d *D) func(io.Writer) error {
	return func(to io.Writer) error {
		encoder := json.NewEncoder(to)
		encoder.SetIndent("", "  ")
		return encoder.Encode(d)
	}
}
