package render

import (
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/page"
)

const (
	// A long cell wraps on a screen. A wide one may also break inside a word on paper, which cannot scroll.
	longCell = 36
	wideCell = 12
	// unfoldedRows is the most that a table shows without being asked.
	unfoldedRows = 30
)

// cell is a table's text with how HTML sets it.
type cell struct{ Text, Class, Meaning string }

// gridOf is a table for HTML, header first.
func gridOf(t *page.Table) [][]cell {
	grid := make([][]cell, 1+len(t.Rows))
	for i, column := range t.Columns {
		class := classOf(t, i)
		grid[0] = append(grid[0], cell{Text: column.Header, Class: class, Meaning: column.Meaning})
		for at, row := range t.Rows {
			c := cell{Text: row[i], Class: strings.TrimSpace(class + " " + column.Tone(row[i]))}
			grid[1+at] = append(grid[1+at], c)
		}
	}
	return grid
}

// classOf sets a column of figures flush right.
func classOf(t *page.Table, column int) string {
	longest := 0
	for _, row := range t.Rows {
		longest = max(longest, len([]rune(row[column])))
	}
	switch kind := t.Columns[column].Kind; {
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
