package render

import (
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// firstScreenItems is how much of a list the first screen has room for.
const firstScreenItems = 2

// span is a stretch of text, which may link to a term's definition or to another page.
type span struct {
	Text string
	Term *page.Term
	Page string
}

func plain(text string) []span {
	if text == "" {
		return nil
	}
	return []span{{Text: text}}
}

// opening is the first screen of an HTML page, with the first mention of each term linked to its definition.
type opening struct {
	Headline, Cause, Purpose, Basis []span
	Tables                          []*grid
	Why, Caveats, OtherSteps        folded
}

// openingOf goes in the order of reading.
func openingOf(p *page.Page) (o opening) {
	link := linkerOf(p)
	o.Headline = link(p.Headline)
	for _, t := range p.KeyTables {
		o.Tables = append(o.Tables, linkedGrid(t, link))
	}
	o.Cause = link(p.Cause)
	o.Why = fold(p.Why, firstScreenItems, link)
	o.Purpose = link(p.Main.Purpose)
	o.Caveats = fold(p.Caveats, unfoldedItems, link)
	o.Basis = link(p.Basis)
	o.OtherSteps = fold(page.Sentences(p.OtherSteps()), maxListItems, plain)
	return o
}

func linkerOf(p *page.Page) func(string) []span {
	linker := page.NewLinker(p.Terms, p.Quotes...)
	return func(text string) (spans []span) {
		for _, s := range linker.Spans(text) {
			spans = append(spans, span{Text: s.Text, Term: s.Term})
		}
		return spans
	}
}

func linkedGrid(t *page.Table, link func(string) []span) *grid {
	g := gridOf(t)
	for i, column := range t.Columns {
		g.Head[i].Spans = link(column.Header)
	}
	for at, row := range t.Rows {
		for i, column := range t.Columns {
			if column.Kind == page.TextCell && column.LinksTo == "" {
				g.Body[at][i].Spans = link(row[i])
			}
		}
	}
	return g
}

// folded is a list whose end is put away.
type folded struct{ First, Rest [][]span }

func fold(items []string, room int, link func(string) []span) (f folded) {
	items = page.FirstOf(items, maxListItems)
	for at, item := range items {
		if at < room || len(items) <= room+1 {
			f.First = append(f.First, link(item))
		} else {
			f.Rest = append(f.Rest, plain(item))
		}
	}
	return f
}
