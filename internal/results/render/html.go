package render

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// firstScreenItems is how much of a list the first screen has room for, and unfoldedItems how much a section has.
	firstScreenItems = 2
	unfoldedItems    = 6
	maxListItems     = 200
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
		"words":  strings.Fields,
		"fold":   func(items []string) folded { return fold(items, unfoldedItems) },
		"policy": func() string { return ContentPolicy },
		"script": func() template.JS { return template.JS(script) },
	}).ParseFS(templateFiles, "templates/*"))
})

// folded is a list whose end is put away.
type folded struct{ First, Rest []string }

func fold(items []string, room int) folded {
	items = page.FirstOf(items, maxListItems)
	if len(items) <= room+1 {
		return folded{First: items}
	}
	return folded{First: items[:room], Rest: items[room:]}
}

// TimeCharts writes a card without its heading, for a page that is no report.
func TimeCharts(card page.TimeCard) (template.HTML, error) {
	var written strings.Builder
	err := templates().ExecuteTemplate(&written, "timecharts", card)
	return template.HTML(written.String()), err
}

// HTML writes a page that needs no other file.
func HTML(to io.Writer, p *page.Page) error {
	otherSteps := slices.DeleteFunc(slices.Clone(p.Next), func(step page.Step) bool { return step == p.Main })
	return templates().ExecuteTemplate(to, "report.html", struct {
		*page.Page
		Why, Next folded
	}{Page: p, Why: fold(p.Why, firstScreenItems), Next: fold(page.Sentences(otherSteps), firstScreenItems)})
}
