package report

import (
	"fmt"
	"maps"
	"math"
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

const (
	maxComparisonCharts = 12
	maxSetupValues      = 4
	stripWidth          = 24
)

// unpaired words a comparison of launches that were not run together.
type unpaired struct{ *document.Comparison }

// OfComparison is the report of a comparison.
func OfComparison(d *document.Comparison) Report {
	return Report{writeJSON: asJSON(d), build: unpaired{d}.page}
}

func (u unpaired) page(f form) *page.Page {
	words := result{&document.Document{}}
	p := &page.Page{
		Title: "comparison", Decision: "No verdict: these results were not run together",
		Headline: words.sentence(u.answer()), Cause: u.knownDifferences(), Basis: u.basis(),
		KeyTables: page.Filled(u.effects("Main differences (means)", isNotable)),
		Next:      todo(words.capitalised(u.next()...)...),
	}
	p.Main = p.Next[0]
	why, caveats := sortFindings(u.Findings, nil)
	p.Caveats = words.sentences(slices.Concat(why, caveats))
	all := page.Filled(u.effects("All differences", nil), u.launches(), u.differences())
	// There is no verdict to pass.
	said := strings.Join(append([]string{p.Decision + ".", p.Headline}, p.Caveats...), " ")
	p.Tests = []page.Test{skippedTest(p.Title, "unpaired", said)}
	if f == long {
		p.Badge = "unpaired"
		p.Simulated = hasFinding(u.Findings, finding.Simulated)
		p.AddSections(&page.Section{ID: "results", Title: "Results", Bars: u.bars(), Charts: u.charts(), Tables: all})
		return p
	}
	p.Details.Tables = all
	p.Details.Confidence = "Each confidence interval is unpaired, and at " + figure.Level(u.Level) + " taken alone."
	return p
}

// isNotable picks a lane's primary metric, and the means that went against its gain.
func isNotable(lane document.ComparedLane, at int) bool { return at == 0 || isCatch(lane, at) }

func isCatch(lane document.ComparedLane, at int) bool {
	e := lane.Effects[at]
	isWorse := e.Better == string(metric.Lower) && e.Low > 0 || e.Better == string(metric.Higher) && e.High < 0
	return isWorse && e.Stat == metric.Mean && lane.Effects[0].Change == document.Better
}

// knownDifferences names what may be the cause.
func (u unpaired) knownDifferences() string {
	var keys []string
	for _, row := range u.differences().Rows {
		keys = append(keys, row[0])
	}
	if len(keys) == 0 {
		return ""
	}
	return "Not known. The two sides differ in " + text.Clip(strings.Join(keys, ", "), 200) + "."
}

func (u unpaired) answer() string {
	changed := slices.DeleteFunc(slices.Clone(u.Lanes), func(l document.ComparedLane) bool {
		return l.Effects[0].Change == ""
	})
	if len(changed) == 0 {
		return u.withoutChange()
	}
	// What got worse matters most.
	worse := slices.DeleteFunc(slices.Clone(changed), func(l document.ComparedLane) bool {
		return l.Effects[0].Change != document.Worse
	})
	lead := largestOf(changed)
	if len(worse) > 0 {
		lead = largestOf(worse)
	}
	answer := fmt.Sprintf("the candidate is %s, with %s", lead.Effects[0].Change, u.figureOf(lead))
	if len(u.Lanes) > 1 {
		answer += fmt.Sprintf("; of %d lanes it is better in %d and worse in %d",
			len(u.Lanes), len(changed)-len(worse), len(worse))
	}
	if doubted := u.doubtedLanes(); doubted > 0 {
		answer += "; the figures may not mean the same in " + text.Count(doubted, "other lane")
	}
	return answer + u.catches(lead)
}

func (u unpaired) doubtedLanes() int {
	lanes := map[string]bool{}
	for _, f := range u.Findings {
		if f.WithholdsChange() {
			lanes[f.Lane] = true
		}
	}
	return len(lanes)
}

// catches names the other means of a lane that are clearly worse, where its primary metric is better.
func (u unpaired) catches(lane document.ComparedLane) string {
	var worse []string
	for at, e := range lane.Effects {
		if isCatch(lane, at) {
			worse = append(worse, metric.Label(e.Metric)+" "+figure.Change(e.Estimate, e.Unit))
		}
	}
	if len(worse) == 0 {
		return ""
	}
	return "; but it is worse on " + strings.Join(worse, ", ")
}

func (u unpaired) withoutChange() string {
	for _, f := range u.Findings {
		if f.WithholdsChange() {
			return "the sides' figures may not mean the same: " + text.Clip(f.Line(), 300)
		}
	}
	lead := largestOf(u.Lanes)
	switch e := lead.Effects[0]; {
	case !e.Baseline.Known() || !e.Value.Known():
		return fmt.Sprintf("%s%s cannot be compared, since %s", metric.Label(e.Metric), u.inLane(lead), e.NoInterval)
	case e.NoInterval != "":
		return fmt.Sprintf("%s, with no confidence interval, since %s", u.figureOf(lead), e.NoInterval)
	case len(u.Lanes) > 1:
		return fmt.Sprintf("no clear difference over %d lanes; the largest is %s", len(u.Lanes), u.figureOf(lead))
	}
	return "no clear difference: " + u.figureOf(lead)
}

// largestOf takes a figure that is unknown for the largest, so that it is not passed over.
func largestOf(lanes []document.ComparedLane) document.ComparedLane {
	largest := lanes[0]
	for _, lane := range lanes {
		if magnitude(lane.Effects[0].Percent) > magnitude(largest.Effects[0].Percent) {
			largest = lane
		}
	}
	return largest
}

func (u unpaired) figureOf(lane document.ComparedLane) string {
	return metric.Label(lane.PrimaryMetric) + " " + figure.InWords(lane.Effects[0].Interval) + u.inLane(lane)
}

func (u unpaired) inLane(lane document.ComparedLane) string {
	if len(u.Lanes) == 1 {
		return ""
	}
	return " in lane " + lane.Name
}

func (u unpaired) basis() string {
	sources := func(side document.Side) string { return text.Clip(strings.Join(side.Sources, ", "), 200) }
	return fmt.Sprintf("An unpaired comparison. Baseline: %s. Candidate: %s.",
		sources(u.Baseline), sources(u.Candidate))
}

func (u unpaired) next() (advice []string) {
	if hasFinding(u.Findings, finding.OneLaunch) {
		advice = append(advice, "for a confidence interval, give each side three or more launches of a fresh server")
	}
	return append(advice, "for a verdict, make both sides arms of one plan and submit it, if one host can run both")
}

// effects shows those that are picked, or all.
func (u unpaired) effects(title string, picked func(lane document.ComparedLane, at int) bool) *page.Table {
	t := newTable(title,
		page.Text("lane", "metric"), page.Figures("baseline", "candidate", "change", "confidence interval"),
		page.Text("better is"))
	var notes []string
	for _, lane := range u.Lanes {
		for at, e := range lane.Effects {
			if picked != nil && !picked(lane, at) {
				continue
			}
			t.Add(lane.Name, metric.StatLabel(e.Stat, e.Metric),
				figure.Of(e.Baseline, e.Metric), figure.Of(e.Value, e.Metric),
				figure.Change(e.Estimate, e.Unit), figure.Bounds(e.Interval), e.Better)
			why := "There is no confidence interval where " + e.NoInterval + "."
			if e.NoInterval != "" && !slices.Contains(notes, why) {
				notes = append(notes, why)
			}
		}
	}
	t.Note = strings.Join(notes, " ")
	return t.Tidy()
}

// namedSide is one side's part of a lane.
type namedSide struct {
	document.SideLane
	name string
}

func sidesOf(lane document.ComparedLane) []namedSide {
	return []namedSide{{SideLane: lane.Baseline, name: "baseline"}, {SideLane: lane.Candidate, name: "candidate"}}
}

func knownValues(launches []document.ComparedLaunch) (values []document.Number) {
	for _, launch := range launches {
		if launch.Value.Known() {
			values = append(values, launch.Value)
		}
	}
	return values
}

func (u unpaired) launches() *page.Table {
	t := newTable("Launches",
		page.Text("lane", "side"), page.Figures("launches", "lowest", "highest"), page.Text(""))
	for _, lane := range u.Lanes {
		both := knownValues(slices.Concat(lane.Baseline.Launches, lane.Candidate.Launches))
		for _, side := range sidesOf(lane) {
			lowest, highest, picture := figure.Unknown, figure.Unknown, ""
			if values := knownValues(side.Launches); len(values) > 0 {
				lowest = figure.Of(slices.Min(values), lane.PrimaryMetric)
				highest = figure.Of(slices.Max(values), lane.PrimaryMetric)
				picture = strip(values, both)
			}
			t.Add(lane.Name, side.name, fmt.Sprint(len(side.Launches)), lowest, highest, picture)
		}
	}
	t.Note = "A dot is a launch's figure of the primary metric, on one scale for both sides of a lane."
	return t.Tidy()
}

// strip draws values as dots on a line that spans those of both sides.
func strip(values, both []document.Number) string {
	low, high := slices.Min(both), slices.Max(both)
	if len(both) <= 2 {
		// Two dots would stand at the ends, however close their figures are.
		low = min(0, low)
	}
	line := slices.Repeat([]rune{'─'}, stripWidth)
	for _, value := range values {
		share := 0.5
		if high > low {
			share = float64((value - low) / (high - low))
		}
		line[int(math.Round(share*(stripWidth-1)))] = '●'
	}
	return string(line)
}

func (u unpaired) differences() *page.Table {
	t := newTable("What is known to differ", page.Text("what", "baseline", "candidate"))
	keys := maps.Clone(u.Baseline.Setup)
	maps.Copy(keys, u.Candidate.Setup)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if a, b := u.Baseline.Setup[key], u.Candidate.Setup[key]; !slices.Equal(a, b) {
			t.Add(key, someOf(a), someOf(b))
		}
	}
	t.Note = "Any of these, or something that was not recorded, may be the cause of a difference."
	return t.Tidy()
}

func someOf(values []string) string {
	if len(values) == 0 {
		return "(none)"
	}
	listed := text.Clip(strings.Join(values[:min(len(values), maxSetupValues)], "; "), 300)
	if len(values) > maxSetupValues {
		listed += fmt.Sprintf("; and %d more", len(values)-maxSetupValues)
	}
	return listed
}

func (u unpaired) pictured() []document.ComparedLane {
	return u.Lanes[:min(len(u.Lanes), maxComparisonCharts)]
}

// launchChart sets the candidate's launches after the baseline's, since no two of them belong together.
func launchChart(lane document.ComparedLane) []*chart.Chart {
	c := &chart.Chart{
		Title: metric.Label(lane.PrimaryMetric) + " of each launch in " + lane.Name, XLabel: "launch", XWhole: true,
		YUnit: metric.Find(lane.PrimaryMetric).Unit,
	}
	var place document.Number
	for colour, side := range sidesOf(lane) {
		dots := &chart.Series{Name: side.name, Colour: colour, Dots: true}
		for _, launch := range side.Launches {
			place++
			dots.Add(place, launch.Value, launch.Name+": "+figure.Of(launch.Value, lane.PrimaryMetric))
		}
		c.Series = append(c.Series, dots)
	}
	return c.LaidOut()
}

func (u unpaired) charts() (charts []*chart.Chart) {
	for _, lane := range u.pictured() {
		charts = append(charts, launchChart(lane)...)
	}
	return charts
}

// bars are for the lanes with one launch a side, which make no chart.
func (u unpaired) bars() (pictures []*chart.Bars) {
	for _, lane := range u.pictured() {
		e := lane.Effects[0]
		if len(lane.Baseline.Launches)+len(lane.Candidate.Launches) > 2 || !(min(e.Baseline, e.Value) > 0) {
			continue
		}
		bar := func(name string, value document.Number) chart.Bar {
			width := math.Round(1000*float64(value/max(e.Baseline, e.Value))) / 10
			return chart.Bar{Name: name, Figure: figure.Of(value, e.Metric), Percent: width}
		}
		pictures = append(pictures, &chart.Bars{
			Title: metric.Label(e.Metric) + " in " + lane.Name,
			Note:  "One launch a side, so the difference may be chance.",
			Bars:  []chart.Bar{bar("baseline", e.Baseline), bar("candidate", e.Value)},
		})
	}
	return pictures
}
