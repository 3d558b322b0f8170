package report

import (
	"embed"
	"html/template"
	"io"
	"sync"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// ContentPolicy lets a page load nothing and run nothing.
const ContentPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"

//go:embed templates
var templateFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"tone":    func(v document.Verdict) string { return tone(string(v)) },
		"lines":   text.Lines,
		"failure": failureTitle,
		"policy":  func() string { return ContentPolicy },
		"isLong":  func(cell string) bool { return len(cell) > 40 },
	}).ParseFS(templateFiles, "templates/*"))
})

// Page is a page of the dashboard.
type Page struct {
	Title string
	// Live makes the browser load it again every few seconds.
	Live   bool
	Links  []Link
	Lines  []string
	Tables []*Table
	Log    string
}

// Link leads to another page.
type Link struct{ Name, Target string }

// Write writes the page.
func (p Page) Write(to io.Writer) error { return templates().ExecuteTemplate(to, "page.html", p) }

// HTML writes a report that needs no other file. Only the dashboard gives it links.
func HTML(to io.Writer, d *document.Document, links ...Link) error {
	return templates().ExecuteTemplate(to, "report.html", struct {
		result
		Page Page
	}{result{d}, Page{Title: d.Name, Links: links}})
}
