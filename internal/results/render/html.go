package render

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// unfoldedItems is how much of a list a section shows without being asked.
	unfoldedItems = 6
	maxListItems  = 200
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
	// PictureStyle is what TimeCharts needs besides.
	//
	//go:embed templates/pictures.css
	PictureStyle string
)

// ContentPolicy lets a page load nothing, and run only the report's own script.
var ContentPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src " + sourceOf(script)

func sourceOf(script string) string {
	sum := sha256.Sum256([]byte(script))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"tone":   page.Tone,
		"lines":  text.Lines,
		"grid":   gridOf,
		"isLong": func(t *page.Table) bool { return len(t.Rows) > unfoldedRows },
		"isBulk": func(t *page.Table) bool { return len(t.Rows) > printedRows },
		"words":  func(command string) []string { return strings.Split(command, " ") },
		"fold":   func(items []string) folded { return fold(items, unfoldedItems, plain) },
		"policy": func() string { return ContentPolicy },
		"script": func() template.JS { return template.JS(script) },
	}).ParseFS(templateFiles, "templates/*"))
})

// TimeCharts writes a card without its heading, for a page that is no report.
func TimeCharts(card page.TimeCard) (template.HTML, error) {
	var written strings.Builder
	err := templates().ExecuteTemplate(&written, "timecharts", card)
	return template.HTML(written.String()), err
}

// HTML writes a page that needs no other file.
func HTML(to io.Writer, p *page.Page) error {
	return templates().ExecuteTemplate(to, "report.html", struct {
		*page.Page
		Opening opening
	}{Page: p, Opening: openingOf(p)})
}
