package report

import (
	"regexp"
	"strings"
)

const (
	// A long cell wraps on a screen. A wide one may also break inside a word on paper, which cannot scroll.
	longCell = 36
	wideCell = 12
	// unfoldedRows is the most that a table shows without being asked.
	unfoldedRows = 30
)

// startsWithFigure takes 12 ms, +3.1% (…) and 24/24, but no name or date that begins with a digit.
var startsWithFigure = regexp.MustCompile(`^(–$|[-+±]?\d[\d.]*($|[ %/]))`)

// cell is a table's text with how a page sets it.
type cell struct{ Text, Class string }

// Grid is the table for a page, header first. A column of figures is set flush right.
func (t *Table) Grid() [][]cell {
	grid := make([][]cell, 1+len(t.Rows))
	for column, header := range t.Header {
		class := t.classOf(column)
		grid[0] = append(grid[0], cell{Text: header, Class: class})
		for at, row := range t.Rows {
			c := cell{Text: row[column], Class: strings.TrimSpace(class + " " + t.Tone(at, column))}
			grid[1+at] = append(grid[1+at], c)
		}
	}
	return grid
}

func (t *Table) classOf(column int) string {
	longest, allFigures := 0, true
	for _, row := range t.Rows {
		text := row[column]
		if strings.HasPrefix(text, "█") {
			return "meter"
		}
		longest = max(longest, len([]rune(text)))
		allFigures = allFigures && (text == "" || startsWithFigure.MatchString(text))
	}
	switch {
	case longest > longCell:
		return "long"
	case allFigures:
		return "n"
	case longest > wideCell:
		return "wide"
	}
	return ""
}

// IsLong reports whether a page folds the table.
func (t *Table) IsLong() bool { return len(t.Rows) > unfoldedRows }
