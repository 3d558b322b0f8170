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
	// The words that a report may open with. Its headings and the lines that say what is folded add up to 22.
	wordsForOneLane, wordsForSeveral = 177, 400
	// The table of gates has at most maxRows. It has leastRows of those that the decision rests on, however many words
	// they take.
	leastRows, maxRows = 3, 12
	maxLogLines        = 6
	// bullet counts as a word, since a word counter takes it for one.
	bullet = "-"
)

// room counts the words that an opening has left.
type room int

func wordsIn(texts ...string) room { return room(text.Words(strings.Join(texts, " "))) }

func wordsInTable(t *page.Table) room { return wordsIn(t.Texts()...) }

// take gives the first lines, and as many more as fit.
func (left *room) take(lines []string, atLeast int) []string {
	count := 0
	for count < len(lines) && (count < atLeast || wordsIn(bullet, lines[count]) <= *left) {
		*left -= wordsIn(bullet, lines[count])
		count++
	}
	return slices.Clip(lines[:count])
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

// open gives a page its decision, and spends the words that are left on the rest, the weightiest first.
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
	rows, deciding := r.decidingFirst(r.gateRows())
	shown := min(len(rows), max(1, min(deciding, leastRows)))
	left -= wordsInTable(r.gateTable(rows, shown))
	measurements := r.openingMeasurements()
	if len(rows) == 0 && measurements != nil {
		// With no change from a baseline to show, they are the result.
		p.Tables = []*page.Table{measurements}
		left -= wordsInTable(measurements)
	}

	reasons, caveats := r.why(), r.caveats()
	why := left.take(reasons[:min(1, len(reasons))], 1)
	reasons = reasons[len(why):]
	p.Failures = endOfLog(r.Failures, &left)
	grave := left.take(caveats.grave, 1)
	shown = r.takeRows(rows, shown, deciding, &left)
	moreWhy := left.take(reasons, 0)
	if wordsIn(p.Cause) > left {
		p.Details.Cause, p.Cause = p.Cause, ""
	}
	left -= wordsIn(p.Cause)
	if len(rows) > 0 && measurements != nil && left.fits(measurements) {
		p.Tables = []*page.Table{measurements}
	}
	lesser := slices.Concat(caveats.grave[len(grave):], caveats.notes)
	notes := left.take(lesser, 0)
	foldedWhy, foldedNotes := reasons[len(moreWhy):], lesser[len(notes):]
	p.Why = withCountOf(slices.Concat(why, moreWhy), foldedWhy)
	p.Caveats = withCountOf(slices.Concat(grave, notes), foldedNotes)
	p.Details.Caveats = slices.Concat(foldedWhy, foldedNotes, caveats.routine)

	shown = r.takeRows(rows, shown, len(rows), &left)
	p.KeyTables = append(p.KeyTables, page.Filled(r.gateTable(rows, shown))...)
	if shown < len(r.judgements()) && r.showsResults() {
		p.Details.Tables = page.Filled(r.effects())
	}
	return left
}

// takeRows says how many rows fit, up to a number that is wanted. A row can also change the table's title and note.
func (r result) takeRows(rows []judged, shown, wanted int, left *room) int {
	for ; shown < min(wanted, maxRows); shown++ {
		cost := wordsInTable(r.gateTable(rows, shown+1)) - wordsInTable(r.gateTable(rows, shown))
		if cost > *left {
			break
		}
		*left -= cost
	}
	return shown
}

// decidingFirst leads with the rows that the decision rests on, and counts them: a row of each chosen candidate, and
// then each other candidate's gravest, if it does not pass.
func (r result) decidingFirst(rows []judged) (ordered []judged, deciding int) {
	var chosen, failing, rest []judged
	seen := map[string]bool{}
	for _, j := range rows {
		switch {
		case seen[j.candidate]:
			rest = append(rest, j)
		case r.RecommendCandidate && r.isRecommended(j.candidate):
			chosen = append(chosen, j)
		case needsAttention(j.verdict):
			failing = append(failing, j)
		default:
			rest = append(rest, j)
		}
		seen[j.candidate] = true
	}
	return slices.Concat(chosen, failing, rest), len(chosen) + len(failing)
}

// searchTables answer what a search asks: a ranking at each speed, or a capacity.
func (r result) searchTables() []*page.Table {
	if !r.showsResults() || r.Verdict == document.Invalid {
		return nil
	}
	return page.Filled(append(r.rankings(), r.capacities())...)
}

// openingMeasurements is nil where a gate or a search gives the result, or there is none.
func (r result) openingMeasurements() *page.Table {
	if r.Verdict == document.Invalid || r.hasEnded() || !r.Smoke && len(r.Gates)+len(r.searchTables()) > 0 {
		return nil
	}
	if t := r.figures(); len(t.Rows) > 0 {
		return t
	}
	return nil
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
	if len(p.Tables) > 0 {
		// The opening has the measurements already.
		tables.measurements = nil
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
	const title = "The end of its log"
	*left -= wordsIn(title)
	last := left.take(lines, 1)
	slices.Reverse(last)
	return []page.Verbatim{{Title: title, Text: strings.Join(last, "\n")}}
}
