package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// textBar draws a share with characters.
func textBar(share float64) string {
	const width = 12
	return strings.Repeat("█", int(math.Round(width*max(0, min(1, share)))))
}

// cut keeps the rows that the format has room for.
func (r studyResult) cut(t *page.Table) *page.Table {
	if len(t.Rows) > r.listed {
		t.Note = fmt.Sprintf("The first %d of %d; the JSON report has all. %s", r.listed, len(t.Rows), t.Note)
		t.Rows = t.Rows[:r.listed]
	}
	return t.Tidy()
}

// firstRows is the part of a table that a report opens with.
func firstRows(t *page.Table) *page.Table {
	first := *t
	if more := len(t.Rows) - rowsInOpening; more > 0 {
		first.Rows = t.Rows[:rowsInOpening]
		first.Note = strings.TrimSpace(fmt.Sprintf("%s %d more in the details.", t.Note, more))
	}
	return &first
}

// laterRows is the rest of it, which may have none.
func laterRows(t *page.Table) *page.Table {
	return &page.Table{
		Title: t.Title + ", continued", Columns: t.Columns, Rows: t.Rows[min(len(t.Rows), rowsInOpening):],
	}
}

func withoutColumn(t *page.Table, header string) *page.Table {
	if at := slices.Index(t.Headers(), header); at >= 0 {
		for _, row := range t.Rows {
			row[at] = ""
		}
	}
	return t.Tidy()
}

// ids makes a column whose cells begin with the id of an experiment.
func (r studyResult) ids(header string) []page.Column {
	return []page.Column{{Header: header, LinksTo: r.experimentPages}}
}

// stepTable lists some of the study's experiments, the newest first.
func (r studyResult) stepTable(title string, among func(document.StudyStep) bool) *page.Table {
	t := newTable(title, r.ids("experiment"), page.Text("step", "state"), page.Figures("launches"))
	for _, step := range slices.Backward(r.Steps) {
		if among(step) {
			t.Add(step.Experiment, step.Title, step.State, fmt.Sprint(step.Launches))
		}
	}
	return t.Tidy()
}
