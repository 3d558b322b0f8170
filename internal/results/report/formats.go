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
	// WriteStudy writes a study's document to the same file.
	WriteStudy func(io.Writer, *document.Study) error
	// WriteComparison does so for a comparison.
	WriteComparison func(io.Writer, *document.Comparison) error
}

// Formats lists the formats of a report. The first is the default.
var Formats = []Format{
	{Name: "text", File: "report.txt", Write: Text, WriteStudy: StudyText, WriteComparison: comparisonText},
	{
		Name: "json", File: "analysis.json", Write: JSON, WriteStudy: writeJSON[document.Study],
		WriteComparison: writeJSON[document.Comparison],
	},
	{
		Name: "markdown", File: "report.md", Write: Markdown, WriteStudy: StudyMarkdown,
		WriteComparison: comparisonMarkdown,
	},
	{
		Name: "html", File: "report.html", WriteComparison: comparisonHTML,
		Write:      HTML,
		WriteStudy: StudyHTML,
	},
	{Name: "junit", File: "junit.xml", Write: JUnit, WriteStudy: StudyJUnit, WriteComparison: comparisonJUnit},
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
func JSON(to io.Writer, d *document.Document) error { return d.EncodeIndented(to) }

func writeJSON[D document.Study | document.Comparison](to io.Writer, d *D) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	return encoder.Encode(d)
}
