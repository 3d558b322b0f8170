package render

import (
	"net/url"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/page"
)

const (
	// A long cell wraps on a screen. A wide one may also break inside a word on paper, which cannot scroll.
	longCell = 36
	wideCell = 12
	// unfoldedRows is the most that a table shows without being asked, and printedRows the most that it prints.
	unfoldedRows = 30
	printedRows  = 100
	// A phone has room for about so many characters in a row, of which the gap between two columns takes a few.
	phoneCharacters, gapCharacters = 48, 3
)

// grid is a table for HTML.
type grid struct {
	*page.Table
	Head []cell
	Body [][]cell
	// Stacks is set for one that is too wide for a phone, where each cell then stands under its own header.
	Stacks bool
}

// cell is a table's text with how HTML sets it.
type cell struct {
	Spans          []span
	Class, Meaning string
	// Header is set in a table that stacks.
	Header string
}

func gridOf(t *page.Table) *grid {
	g := &grid{Table: t, Body: make([][]cell, len(t.Rows)), Stacks: widthOf(t) > phoneCharacters}
	for i, column := range t.Columns {
		class := classOf(column.Kind, longestCell(t, i))
		g.Head = append(g.Head, cell{Spans: plain(column.Header), Class: class, Meaning: column.Meaning})
		for at, row := range t.Rows {
			c := cell{Spans: spansOf(column, row[i]), Class: strings.TrimSpace(class + " " + column.Tone(row[i]))}
			if g.Stacks && row[i] != "" {
				c.Header = column.Header
			}
			g.Body[at] = append(g.Body[at], c)
		}
	}
	return g
}

func widthOf(t *page.Table) (characters int) {
	for i, column := range t.Columns {
		characters += max(longestCell(t, i), len(column.Header)) + gapCharacters
	}
	return characters
}

func longestCell(t *page.Table, column int) (longest int) {
	for _, row := range t.Rows {
		longest = max(longest, len([]rune(row[column])))
	}
	return longest
}

func spansOf(column page.Column, text string) []span {
	if column.LinksTo == "" || text == "" {
		return plain(text)
	}
	id, _, _ := strings.Cut(text, " ")
	return append([]span{{Text: id, Page: column.LinksTo + url.PathEscape(id)}}, plain(text[len(id):])...)
}

// classOf sets a column of figures flush right.
func classOf(kind page.Kind, longest int) string {
	switch {
	case kind == page.MeterCell:
		return "meter"
	case longest > longCell:
		return "long"
	case kind == page.FigureCell:
		return "n"
	case longest > wideCell:
		return "wide"
	}
	return ""
}
