package page

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/figure"
)

// MaxRows bounds a table, and so a report, whatever the size of the experiment.
const MaxRows = 400

// Table is cells in rows. A cell has the kind of its column.
type Table struct {
	Title   string
	Columns []Column
	Rows    [][]string
	Note    string
	// HidesTerms is for a table whose like the page has explained already.
	HidesTerms bool
}

// Column describes the cells under a header.
type Column struct {
	Header string
	Kind   Kind
	// Meaning explains the header, where that needs it.
	Meaning string
	// LinksTo is set where a cell's first word is an id that has a page, at this path followed by the id.
	LinksTo string
}

// Kind is what a cell holds.
type Kind int

// The kinds of cell. An identifier is copied into commands, a verdict is a word that has a Tone, and a meter is a bar
// drawn with characters.
const (
	TextCell Kind = iota
	IdentifierCell
	FigureCell
	VerdictCell
	MeterCell
)

// Text makes columns of names or prose.
func Text(headers ...string) []Column { return columnsOf(TextCell, headers...) }

// Identifiers makes columns that a terminal never wraps.
func Identifiers(headers ...string) []Column { return columnsOf(IdentifierCell, headers...) }

// Figures makes columns of counts, quantities or intervals.
func Figures(headers ...string) []Column { return columnsOf(FigureCell, headers...) }

// Verdicts makes the column of verdicts.
func Verdicts() []Column { return columnsOf(VerdictCell, "verdict") }

// Meters makes a column of bars, which has no header.
func Meters() []Column { return columnsOf(MeterCell, "") }

func columnsOf(kind Kind, headers ...string) (columns []Column) {
	for _, header := range headers {
		columns = append(columns, Column{Header: header, Kind: kind})
	}
	return columns
}

// Tone says how to colour one of the column's cells.
func (c Column) Tone(cell string) string {
	if c.Kind != VerdictCell {
		return ""
	}
	return Tone(cell)
}

// NewTable starts a table: NewTable("Lanes", Text("lane"), Figures("mean", "p99"), Verdicts()).
func NewTable(title string, columns ...[]Column) *Table {
	return &Table{Title: title, Columns: slices.Concat(columns...)}
}

// Add adds a row, with a cell for each column.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// Headers lists those of the columns.
func (t *Table) Headers() (headers []string) {
	for _, column := range t.Columns {
		headers = append(headers, column.Header)
	}
	return headers
}

// Texts lists all that the table says.
func (t *Table) Texts() []string {
	return slices.Concat([]string{t.Title}, t.Headers(), slices.Concat(t.Rows...), []string{t.Note})
}

// Terms explains the columns.
func (t *Table) Terms() (terms []Term) {
	for _, column := range t.Columns {
		if column.Meaning != "" && !t.HidesTerms {
			terms = append(terms, Term{Name: column.Header, Meaning: column.Meaning})
		}
	}
	return terms
}

// Tidy drops the columns that say nothing, and the rows past the limit.
func (t *Table) Tidy() *Table {
	if len(t.Rows) > MaxRows {
		t.Note = fmt.Sprintf("The first %d of %d rows; the JSON report has all. %s", MaxRows, len(t.Rows), t.Note)
		t.Rows = t.Rows[:MaxRows]
	}
	for column := len(t.Columns) - 1; column >= 0; column-- {
		saysSomething := func(row []string) bool { return row[column] != "" && row[column] != figure.Unknown }
		if !slices.ContainsFunc(t.Rows, saysSomething) {
			t.Columns = slices.Delete(t.Columns, column, column+1)
			for i := range t.Rows {
				t.Rows[i] = slices.Delete(t.Rows[i], column, column+1)
			}
		}
	}
	return t
}

// Filled lists the tables that have rows.
func Filled(tables ...*Table) []*Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return len(t.Rows) == 0 })
}
