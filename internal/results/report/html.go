package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

var (
	//go:embed templates/*.html templates/*.css
	templateFiles embed.FS
	//go:embed templates/report.js
	script string
	// BaseStyle holds the colours and the type, for other pages to share.
	//
	//go:embed templates/base.css
	BaseStyle string
)

// ContentPolicy lets a page load nothing, and run only the report's own script.
var ContentPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src " + sourceOf(script)

func sourceOf(script string) string {
	sum := sha256.Sum256([]byte(script))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"tone":    tone,
		"lines":   text.Lines,
		"failure": failureTitle,
		"words":   strings.Fields,
		"meaning": meaningOf,
		"policy":  func() string { return ContentPolicy },
		"script":  func() template.JS { return template.JS(script) },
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
	return newView(d).sheet().write(to, links)
}

// StudyHTML is HTML for a study.
func StudyHTML(to io.Writer, d *document.Study, links ...Link) error {
	return newStudyResult(d, maxRows).sheet().write(to, links)
}

func (s *sheet) write(to io.Writer, links []Link) error {
	s.Links = links
	return templates().ExecuteTemplate(to, "report.html", s)
}
