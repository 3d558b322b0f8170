package report

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Format is one way to write an analysis.
type Format struct {
	Name string
	// File is its name in a folder of results.
	File  string
	Write func(io.Writer, *document.Document) error
}

// Formats lists the formats of a report. The first is the default.
var Formats = []Format{
	{Name: "text", File: "report.txt", Write: Text},
	{Name: "json", File: "analysis.json", Write: JSON},
	{Name: "markdown", File: "report.md", Write: Markdown},
	{Name: "html", File: "report.html", Write: func(to io.Writer, d *document.Document) error { return HTML(to, d) }},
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

// JSON writes the document itself.
func JSON(to io.Writer, d *document.Document) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	return encoder.Encode(d)
}
