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

// HTML writes a report that needs no other file.
func HTML(to io.Writer, d *document.Document) error { return newView(d).sheet().write(to) }

// StudyHTML is HTML for a study.
func StudyHTML(to io.Writer, d *document.Study) error {
	return newStudyResult(d, maxRows).sheet().write(to)
}

func (s *sheet) write(to io.Writer) error { return templates().ExecuteTemplate(to, "report.html", s) }
