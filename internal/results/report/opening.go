package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// The words that a report may open with. Its headings and the lines that say what is folded come on top.
	wordsForOneLane, wordsForSeveral = 165, 400
	// maxGraveRows is how many gates that do not pass are shown, however many words they take.
	maxGraveRows = 12
	maxLogLines  = 6
	// bullet counts as a word, since a word counter takes it for one.
	bullet = "-"
)

// room counts the words that an opening has left.
type room int

func wordsIn(texts ...string) room { return room(text.Words(strings.Join(texts, " "))) }

func wordsInTable(t *page.Table) room { return wordsIn(t.Texts()...) }

// take gives the first lines, and as many more as fit.
func (left *room) take(lines []string, atLeast int) (shown, folded []string) {
	count := 0
	for count < len(lines) && (count < atLeast || wordsIn(bullet, lines[count]) <= *left) {
		*left -= wordsIn(bullet, lines[count])
		count++
	}
	return slices.Clip(lines[:count]), lines[count:]
}

// fits takes the room for a table, if there is enough.
func (left *room) fits(t *page.Table) bool {
	if wordsInTable(t) > *left {
		return false
	}
	*left -= wordsInTable(t)
	return true
}

// withCountOf says how many lines of a list are folded, so that none goes unnoticed.
func withCountOf(shown, folded []string) []string {
	switch {
	case len(folded) == 0:
		return shown
	case len(shown) == 0:
		return []string{text.Count(len(folded), "note") + " in the details"}
	}
	return append(shown, fmt.Sprintf("and %d more in the details", len(folded)))
}

// open gives a page all that bears on the decision. What is left of its words goes to the rest, the weightiest first.
func (r result) open(p *page.Page) (left room) {
	left = wordsForOneLane
	if len(r.LaneOrder) > 1 {
		left = wordsForSeveral
	}
	p.Next = r.next()
	p.Main = p.Next[0]
	p.KeyTables = r.searchTables()
	left -= wordsIn(p.Decision, p.Headline, p.Basis, p.Main.String(), p.Details.Command)
	for _, t := range p.KeyTables {
		left -= wordsInTable(t)
	}
	if r.opensWithMeasurements() {
		left -= wordsInTable(r.figures())
	}
	rows := r.gateRows()
	shownRows := leastRows(rows)
	left -= wordsInTable(r.gateTable(rows, shownRows))

	caveats := r.caveats()
	grave, _ := left.take(caveats.grave, len(caveats.grave))
	why, foldedWhy := left.take(r.why(), 1)
	p.Failures = endOfLog(r.Failures, &left)
	if wordsIn(p.Cause) > left && r.Verdict == document.Inconclusive {
		// No change has been shown that would need a cause.
		p.Details.Cause, p.Cause = p.Cause, ""
	}
	left -= wordsIn(p.Cause)
	notes, foldedNotes := left.take(caveats.notes, 0)
	p.Why = withCountOf(why, foldedWhy)
	p.Caveats = withCountOf(slices.Concat(grave, notes), foldedNotes)
	p.Details.Caveats = slices.Concat(foldedWhy, foldedNotes, caveats.routine)

	for shownRows < min(len(rows), maxGraveRows) && wordsIn(r.gateCells(rows[shownRows])...) <= left {
		left -= wordsIn(r.gateCells(rows[shownRows])...)
		shownRows++
	}
	p.KeyTables = append(p.KeyTables, page.Filled(r.gateTable(rows, shownRows))...)
	if shownRows < len(r.judgements()) && r.showsResults() {
		p.Details.Tables = page.Filled(r.effects())
	}
	return left
}

// leastRows covers each candidate's gravest gate, if it does not pass. The note under the table counts the others.
func leastRows(rows []judged) int {
	count := min(1, len(rows))
	seen := map[string]bool{}
	for at, j := range rows[:min(len(rows), maxGraveRows)] {
		if needsAttention(j.verdict) && !seen[j.candidate] {
			seen[j.candidate] = true
			count = at + 1
		}
	}
	return count
}

// searchTables answer what a search asks: a ranking at each speed, or a capacity.
func (r result) searchTables() []*page.Table {
	if !r.showsResults() || r.Verdict == document.Invalid {
		return nil
	}
	return page.Filled(append(r.rankings(), r.capacities())...)
}

// opensWithMeasurements holds where neither a gate nor a search gives the result.
func (r result) opensWithMeasurements() bool {
	return r.Verdict != document.Invalid && (r.Smoke || len(r.Gates)+len(r.searchTables()) == 0)
}

// addShortForm places each table and log in the opening or in the details.
func (r result) addShortForm(p *page.Page, left room) {
	tables := r.mainTables()
	p.Details.Failures = r.failures()
	opening := slices.Concat(tables.candidates, tables.failures)
	if r.Verdict == document.Invalid && len(r.errors().Rows) == 1 && len(r.Failures) == 0 {
		// The headline has quoted the one error.
		opening = tables.candidates
	}
	if r.opensWithMeasurements() {
		p.Tables = slices.Clone(tables.measurements)
	}
	if r.Smoke {
		// A smoke run is made to see that the servers start, and how long that takes.
		p.Tables = append(p.Tables, tables.figures...)
	}
	for _, t := range opening {
		if left.fits(t) {
			p.Tables = append(p.Tables, t)
		}
	}
	folded := slices.DeleteFunc(tables.all(), func(t *page.Table) bool { return slices.Contains(p.Tables, t) })
	p.Details.Tables = append(p.Details.Tables, folded...)
	p.Details.WideTables = []*page.Table{r.armDifferences()}
	p.Details.Confidence = notesOn(r.judgements())
}

// endOfLog gives the last lines of the first failure's log, as far as they fit.
func endOfLog(failures []document.Failure, left *room) []page.Verbatim {
	if len(failures) == 0 || strings.TrimSpace(failures[0].LogTail) == "" {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(failures[0].LogTail), "\n")
	slices.Reverse(lines)
	lines = lines[:min(len(lines), maxLogLines)]
	for i, line := range lines {
		lines[i] = text.Clip(line, 200)
	}
	last, _ := left.take(lines, 1)
	slices.Reverse(last)
	return []page.Verbatim{{Title: "The end of its log", Text: strings.Join(last, "\n")}}
}
