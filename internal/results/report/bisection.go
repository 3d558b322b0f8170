package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const maxShownSubject = 60

// agentsRemark is a line that the agent added to a build's log, which says nothing of why it failed.
var agentsRemark = regexp.MustCompile(`(?m)^\[.*\bbuild.*\]$\n?`)

// bisection words what bisect found.
type bisection struct {
	studyResult
	// first and last are the places of the range's ends. Both are 0 without a range.
	first, last int
}

func wordBisection(r studyResult) studyWording {
	b := bisection{studyResult: r}
	if len(r.Range) == 2 {
		b.first = b.placeOf(r.Range[0])
		b.last = b.placeOf(r.Range[1])
	}
	w := studyWording{
		Charts:  slices.Concat(b.weightChart(), b.changeChart()),
		Opening: []*page.Table{b.suspects(), b.skipped()},
		Details: []*page.Table{b.measured()},
		Next:    b.next(),
	}
	if r.Finished() && r.Verdict != document.Invalid {
		w.Answer = b.answer()
		w.Decision = b.decision()
	}
	if r.Finished() && r.Explained.Known() {
		w.Cause = result{r.Confirmation}.causeLine()
	}
	if !r.Finished() || r.Culprit == nil {
		return w
	}
	w.Opening = nil
	w.Details = append(w.Details, b.skipped())
	if *r.Culprit != b.name(b.last) {
		w.Paste = page.Verbatim{Title: "The culprit in full", Text: *r.Culprit}
	}
	return w
}

func (b bisection) placeOf(value string) int {
	return slices.IndexFunc(b.Values, func(v document.Revision) bool { return v.Value == value })
}

func (b bisection) name(at int) string { return b.Values[at].Name }

func (b bisection) bad() int { return len(b.Values) - 1 }

func (b bisection) what() string {
	return metric.StatLabel(b.Measure.Stat, b.Measure.Metric) + " in lane " + b.Measure.Lane
}

func (b bisection) decision() string {
	switch {
	case b.Culprit != nil:
		return "The culprit is " + b.name(b.last)
	case b.Range != nil:
		return "No single culprit, but a range of " + text.Count(b.last-b.first+1, "suspect")
	}
	return "The regression was not reproduced"
}

func (b bisection) answer() string {
	switch {
	case b.Regression == nil:
		return b.Findings[0].Message
	case b.Range == nil:
		return fmt.Sprintf("%s; %s changed by %s", b.Findings[0].Message, b.what(),
			figure.InWords(*b.Regression))
	case b.Culprit != nil:
		culprit := b.name(b.last)
		if subject := b.Values[b.last].Subject; subject != "" {
			culprit += " (" + subject + ")"
		}
		return "in a fresh experiment, " + b.confirmed(culprit)
	}
	where := fmt.Sprintf("among the %d values from %s to %s", b.last-b.first+1, b.name(b.first), b.name(b.last))
	if b.first == b.last {
		where = "at " + b.name(b.first)
	}
	if b.Explained.Known() {
		return fmt.Sprintf("the regression began %s. Only the last of them could be built and run: %s",
			where, b.confirmed(b.Confirmation.Arms["B"].Name))
	}
	return fmt.Sprintf("%s changed by %s from %s to %s. The cause is probably %s, but that is not confirmed",
		b.what(), figure.InWords(*b.Regression), b.name(0), b.name(b.bad()), where)
}

// confirmed sets the confirmed change beside the whole regression. Noise can make it seem the larger. subject
// is what the sentence calls the candidate.
func (b bisection) confirmed(subject string) string {
	confirmation := *b.Confirmation
	confirmation.Arms = map[string]*document.Arm{"A": b.Confirmation.Arms["A"], "B": {Name: subject}}
	confirmed := result{&confirmation}.lead().text
	if b.bad() == 1 {
		return confirmed
	}
	share := fmt.Sprintf("about %.0f%%", b.Explained)
	if b.Explained >= 99.5 {
		share = "all"
	}
	return fmt.Sprintf("%s. That explains %s of the %s between the good end (%s) and the bad end (%s)", confirmed,
		share, figure.Change(b.Regression.Estimate, b.Regression.Unit), b.name(0), b.name(b.bad()))
}

func (b bisection) next() (next []page.Step) {
	if b.Verdict == document.Invalid {
		const remedy = "fix the failure or choose another end, and bisect again"
		return []page.Step{b.mendFault(remedy, b.Steps[len(b.Steps)-1].Experiment)}
	}
	if hasFinding(b.Findings, finding.NotReproduced) {
		return []page.Step{
			{Purpose: "check that the good value comes first, and that " + b.what() + " is what regressed; " +
				"bisect goes by the plan's first gate, or the first on --lane"},
			{Purpose: "read the comparison in full", Command: b.command("report", b.Steps[len(b.Steps)-1].Experiment)},
		}
	}
	switch {
	case b.Culprit != nil && b.Confirmation != nil:
		next = []page.Step{{
			Purpose: "fix or revert " + b.name(b.last) + ". To see what it changed in the server",
			Command: b.command("explain", b.Confirmation.ID),
		}}
	case b.Culprit == nil && b.Range != nil:
		next = todo(b.narrowing())
	}
	if hasFinding(b.Findings, finding.PartlyExplained) {
		const rest = "look for a second cause: bisect where else the measured change jumps"
		next = append(next, page.Step{Purpose: rest})
	}
	return next
}

func (b bisection) narrowing() string {
	again := fmt.Sprintf("bisect again with %s as the good value and %s as the bad one",
		b.name(b.first-1), b.name(b.last))
	if hasFinding(b.Findings, finding.ValuesSkipped) {
		return "review the suspects, or get them to run and " + again
	}
	return again + ", with more requests or on quieter hosts"
}

func subjectOf(v document.Revision) string { return text.Clip(v.Subject, maxShownSubject) }

func weightOf(weight float64) string { return fmt.Sprintf("%.1f%%", 100*weight) }

// suspects is the picture of the weight in characters. A long range is cut into even parts, so that all of it shows.
func (b bisection) suspects() *page.Table {
	table := newTable("Suspects",
		page.Figures("position"), page.Text(b.Variable, "subject"), page.Figures("chance"), page.Meters())
	if b.Range == nil || b.Culprit != nil {
		return table
	}
	count := b.last - b.first + 1
	rows := min(count, b.listed)
	if b.form == short {
		rows = min(count, rowsInOpening)
	}
	for row := range rows {
		first, last := b.first+row*count/rows, b.first+(row+1)*count/rows-1
		weight := b.weightIn(first, last)
		subject := ""
		if first == last {
			subject = subjectOf(b.Values[first])
		}
		number, name := b.stretch(first, last)
		table.Add(number, name, subject, weightOf(weight), textBar(weight))
	}
	table.Note = "The chance that the culprit is in each row, if there is only one culprit."
	return table.Tidy()
}

func (b bisection) weightIn(first, last int) (weight float64) {
	for _, v := range b.Values[first : last+1] {
		weight += v.Weight
	}
	return weight
}

// stretch words a run of values by their numbers and by their names.
func (b bisection) stretch(first, last int) (numbers, names string) {
	if first == last {
		return fmt.Sprint(first), b.name(first)
	}
	return fmt.Sprintf("%d to %d", first, last), b.name(first) + " to " + b.name(last)
}

// measured keeps the values nearest the range, where there is no room for all.
func (b bisection) measured() *page.Table {
	table := newTable("Measured",
		page.Figures("position"), page.Text(b.Variable, "subject"), page.Figures("pairs", "change"), page.Text(""))
	var places []int
	for at, v := range b.Values {
		if v.Pairs > 0 {
			places = append(places, at)
		}
	}
	table.Note = fmt.Sprintf("The change in %s from the good end (%s), as the search saw it.", b.what(), b.name(0))
	if len(places) > b.listed {
		table.Note += fmt.Sprintf(" These are %d of %d; the JSON report has all.", b.listed, len(places))
		middle, _ := slices.BinarySearch(places, (b.first+b.last)/2)
		start := max(0, min(middle-b.listed/2, len(places)-b.listed))
		places = places[start : start+b.listed]
	}
	for _, at := range places {
		v := b.Values[at]
		mark := ""
		if b.Culprit != nil && at == b.last {
			mark = "culprit"
		}
		table.Add(fmt.Sprint(at), v.Name, subjectOf(v), fmt.Sprint(v.Pairs),
			figure.Change(v.Change, b.Measure.Unit), mark)
	}
	return table.Tidy()
}

// skipped gives a row to each stretch in which every value that was tried failed.
func (b bisection) skipped() *page.Table {
	table := newTable("Skipped",
		page.Figures("position"), page.Text(b.Variable), page.Figures("tried"), page.Text("first failure"),
		b.ids("experiment and log"))
	for _, failed := range b.skippedStretches() {
		v := b.Values[failed[0]]
		numbers, names := b.stretch(failed[0], failed[len(failed)-1])
		logs := strings.TrimSpace(v.FailedIn + " " + v.Failure.Detail.LogName())
		failure := *v.Failure
		failure.Detail.LogTail = agentsRemark.ReplaceAllString(failure.Detail.LogTail, "")
		table.Add(numbers, names, fmt.Sprint(len(failed)), describeRemoval(failure), logs)
	}
	return b.cut(table)
}

func (b bisection) skippedStretches() (stretches [][]int) {
	open := false
	for at, v := range b.Values {
		switch {
		case v.Failure != nil && open:
			stretches[len(stretches)-1] = append(stretches[len(stretches)-1], at)
		case v.Failure != nil:
			stretches = append(stretches, []int{at})
			open = true
		case v.Pairs > 0:
			open = false
		}
	}
	return stretches
}

func (b bisection) xLabel() string {
	return fmt.Sprintf("%s, by position from the good end", b.Variable)
}

// weightChart leaves out the points within a level run, which are nearly all of a long range.
func (b bisection) weightChart() []*chart.Chart {
	if b.Range == nil {
		return nil
	}
	weight := &chart.Series{Name: "chance", Joined: true}
	suspects := &chart.Series{Name: "the range's ends", Colour: 1, Dots: true}
	if b.Culprit != nil {
		suspects.Name = "the culprit"
	}
	skipped := &chart.Series{Name: "skipped", Colour: 3, Dots: true}
	for at, v := range b.Values {
		x, y := document.Number(at), document.Number(v.Weight)
		if at == 0 || at == b.bad() || b.Values[at-1].Weight != v.Weight || b.Values[at+1].Weight != v.Weight {
			weight.Add(x, y, "")
		}
		if at == b.first || at == b.last {
			suspects.Add(x, y, v.Name+": "+weightOf(v.Weight))
		}
		if v.Failure != nil {
			skipped.Add(x, 0, v.Name+" was skipped")
		}
	}
	c := &chart.Chart{
		Title: "The chance of being the culprit", XLabel: b.xLabel(), YUnit: "share",
		XWhole: true, YFromZero: true,
		Series: []*chart.Series{weight, skipped, suspects},
	}
	return c.LaidOut()
}

func (b bisection) changeChart() []*chart.Chart {
	c := &chart.Chart{Title: "The change in " + b.what(), XLabel: b.xLabel(), YUnit: b.Measure.Unit, XWhole: true}
	if b.Culprit != nil {
		c.Marks = []chart.Mark{{X: float64(b.last), Label: b.name(b.last)}}
	}
	measured := &chart.Series{Name: "against the good end", Dots: true}
	measured.Add(0, 0, b.name(0))
	for at, v := range b.Values {
		label := fmt.Sprintf("%s: %s in %s",
			v.Name, figure.Change(v.Change, b.Measure.Unit), text.Count(v.Pairs, "pair"))
		measured.Add(document.Number(at), v.Change, label)
	}
	c.Series = []*chart.Series{measured}
	return c.LaidOut()
}
