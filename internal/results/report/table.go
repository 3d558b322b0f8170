package report

import (
	"fmt"
	"slices"
)

// maxRows bounds a table, and so a report, whatever the size of the experiment.
const maxRows = 400

// verdictColumn is the header of the column whose words get a colour.
const verdictColumn = "verdict"

// Table is plain text in rows.
type Table struct {
	Title  string
	Header []string
	Rows   [][]string
	Note   string

	topic topic
	// hidesTerms is for a table whose like the page has explained already.
	hidesTerms bool
	// explainsInText is for one whose columns need explaining in a terminal and in Markdown too.
	explainsInText bool
}

// topic says in which section of a page a table belongs.
type topic int

const (
	ofFigures topic = iota
	ofFailures
	// ofEffects is for what a page draws, and so need not tabulate.
	ofEffects
	ofGuards
	ofAnswers
	ofNoise
)

func about(subject topic, tables ...*Table) []*Table {
	for _, t := range tables {
		t.topic = subject
	}
	return tables
}

func newTable(title string, header ...string) *Table { return &Table{Title: title, Header: header} }

func (t *Table) add(cells ...string) { t.Rows = append(t.Rows, cells) }

// tidy drops the columns that say nothing, and the rows past the limit.
func (t *Table) tidy() *Table {
	if len(t.Rows) > maxRows {
		t.Note = fmt.Sprintf("The first %d of %d rows; the JSON report has all. %s", maxRows, len(t.Rows), t.Note)
		t.Rows = t.Rows[:maxRows]
	}
	for column := len(t.Header) - 1; column >= 0; column-- {
		saysSomething := func(row []string) bool { return row[column] != "" && row[column] != unknown }
		if !slices.ContainsFunc(t.Rows, saysSomething) {
			t.Header = slices.Delete(t.Header, column, column+1)
			for i := range t.Rows {
				t.Rows[i] = slices.Delete(t.Rows[i], column, column+1)
			}
		}
	}
	return t
}

// Tone says how a cell should be coloured: good, bad, unsure, or not at all.
func (t *Table) Tone(row, column int) string {
	if t.Header[column] != verdictColumn {
		return ""
	}
	return tone(t.Rows[row][column])
}

func tone(word string) string {
	return map[string]string{
		"pass": "good", "better": "good", "regress": "bad", "worse": "bad", "invalid": "bad", "inconclusive": "unsure",
		caution: "unsure",
	}[word]
}

func filled(tables ...*Table) []*Table {
	return slices.DeleteFunc(tables, func(t *Table) bool { return len(t.Rows) == 0 })
}
