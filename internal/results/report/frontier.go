package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// frontiers lists the lanes of each, slowest first.
func (r result) frontiers() []laneGroup {
	families := r.groupLanes(func(_ string, lane *document.Lane) string { return lane.Family })
	return slices.DeleteFunc(families, func(g laneGroup) bool { return r.Lanes[g.names[0]].Frontier == nil })
}

// rankings has a table for each frontier.
func (r result) rankings() (tables []*page.Table) {
	if r.Blocks.Analyzed == 0 {
		return nil
	}
	for _, family := range r.frontiers() {
		primary := r.Lanes[family.names[0]].PrimaryMetric
		t := page.NewTable(family.title+": ranking at each speed per user",
			page.Figures("tok/s per user"), page.Text("place", "arm"),
			page.Figures(frontierHeader(primary), "streams", "against the best"), page.Text("note"))
		t.Note = "A row is an arm's best result while 90% of requests still get that speed, and the concurrent " +
			"streams for that, interpolated between the loads tried. Confidence intervals are in parentheses."
		if slices.ContainsFunc(family.names, r.hasTie) {
			t.Note += " A tie means that these launches cannot tell the arms apart."
		}
		for _, name := range family.names {
			for _, s := range r.Lanes[name].Frontier.Ranking {
				r.addStanding(t, r.Lanes[name], s)
				why := " Not ranked: " + s.Unranked + "."
				if s.Unranked != "" && !s.OutOfReach && !strings.Contains(t.Note, why) {
					t.Note += why
				}
			}
		}
		tables = append(tables, t.Tidy())
	}
	return tables
}

func (r result) hasTie(lane string) bool {
	return slices.ContainsFunc(r.Lanes[lane].Frontier.Leads, func(lead document.Lead) bool { return !lead.Clear })
}

// frontierHeader carries the unit, for which the cells have no room.
func frontierHeader(primary string) string {
	short := map[string]string{
		metric.OutputTPS.Name: "output tok/s", metric.OutputTPSPerGPU.Name: "output tok/s per GPU",
		metric.TotalTPS.Name: "total tok/s", metric.TotalTPSPerGPU.Name: "total tok/s per GPU",
		"request_rate": "requests/s",
	}
	return cmp.Or(short[primary], metric.Label(primary))
}

// rankingLines is for a format that has no tables.
func (r result) rankingLines() (lines []string) {
	for _, t := range r.rankings() {
		lines = append(lines, t.Title)
		for _, row := range t.Rows {
			var cells []string
			for at, cell := range row {
				if cell != "" {
					cells = append(cells, t.Columns[at].Header+": "+cell)
				}
			}
			lines = append(lines, strings.Join(cells, "; "))
		}
	}
	return lines
}

func (r result) addStanding(t *page.Table, lane *document.Lane, s document.Standing) {
	f := lane.Frontier
	place, against := "", ""
	if len(r.Arms) > 1 && s.Place > 0 {
		place = fmt.Sprint(s.Place)
	}
	for _, lead := range f.Leads {
		if lead.Arm == f.Ranking[0].Arm && lead.Over == s.Arm {
			// A terminal would part a hyphen from its number where it wraps this, the widest cell.
			against = strings.ReplaceAll(figure.Estimate(reversed(lead.Interval)), "-", "−")
		}
	}
	throughput := figure.Plain(s.Estimate)
	if s.Low.Known() && s.High.Known() {
		throughput += fmt.Sprintf(" (%s to %s)", figure.Plain(s.Low), figure.Plain(s.High))
	}
	t.Add(fmt.Sprint(f.Speed), place, r.armName(s.Arm), throughput, figure.Plain(s.Concurrency), against,
		r.noteOn(lane, s))
}

// reversed turns the change from A to B into that from B to A.
func reversed(i document.Interval) document.Interval {
	back := func(percent document.Number) document.Number { return 100 * (100/(100+percent) - 1) }
	return document.Interval{
		Percent: back(i.Percent), Estimate: back(i.Estimate), Low: back(i.High), High: back(i.Low), Unit: i.Unit,
	}
}

func (r result) noteOn(lane *document.Lane, s document.Standing) string {
	switch {
	case s.OutOfReach:
		return "never this fast"
	case s.Unranked != "":
		return "not ranked"
	}
	var notes []string
	if ties := r.tiedWith(lane.Frontier, s.Arm); len(ties) > 0 {
		notes = append(notes, "tied with "+joinedWithAnd(ties))
	}
	launches := searchesOf(lane, s.Arm)
	isUnusual := func(launch *document.Incarnation) bool {
		return launch.Search.LimitedBy != metric.UserTPS.Name && launch.Search.LimitedBy != search.Throughput
	}
	if limits := limitsOf(launches); limits == search.Throughput {
		notes = append(notes, "at peak throughput")
	} else if slices.ContainsFunc(launches, isUnusual) {
		notes = append(notes, "limited by "+limitsInWords(launches))
	}
	return strings.Join(notes, "; ")
}

func (r result) tiedWith(f *document.Frontier, arm string) (names []string) {
	for _, lead := range f.Leads {
		switch {
		case lead.Clear:
		case lead.Arm == arm:
			names = append(names, r.armName(lead.Over))
		case lead.Over == arm:
			names = append(names, r.armName(lead.Arm))
		}
	}
	return names
}

// bestAt names the best arm at one speed, but only if every other is behind it or cannot give that speed.
func (r result) bestAt(f *document.Frontier) string {
	var first []string
	for _, s := range f.Ranking {
		if s.Place == 0 && !s.OutOfReach {
			return "not every arm could be ranked"
		}
		if s.Place == 1 {
			first = append(first, r.armName(s.Arm))
		}
	}
	switch len(first) {
	case 0:
		return "no arm is that fast"
	case 1:
		return first[0] + " is best"
	}
	return joinedWithAnd(first) + " tie"
}

func joinedWithAnd(words []string) string {
	last := len(words) - 1
	return strings.TrimPrefix(strings.Join(words[:last], ", ")+" and ", " and ") + words[last]
}

// leadsAtEverySpeed holds for an arm that is first, or tied for it, wherever any arm is.
func (r result) leadsAtEverySpeed(letter string) bool {
	isFirst := func(s document.Standing) bool { return s.Place == 1 }
	isItFirst := func(s document.Standing) bool { return isFirst(s) && s.Arm == letter }
	for _, lane := range r.lanes() {
		if f := lane.Frontier; f != nil && slices.ContainsFunc(f.Ranking, isFirst) &&
			!slices.ContainsFunc(f.Ranking, isItFirst) {
			return false
		}
	}
	return true
}

// bestDependsOnSpeed holds where frontiers cross, so that no one arm can be chosen.
func (r result) bestDependsOnSpeed() bool {
	return !slices.ContainsFunc(r.letters(), r.leadsAtEverySpeed)
}

// isChosen holds for a recommended arm, unless a frontier shows another of those to be the better one.
func (r result) isChosen(letter string) bool {
	leads := func(letter string) bool { return r.isRecommended(letter) && r.leadsAtEverySpeed(letter) }
	return leads(letter) || r.isRecommended(letter) && !slices.ContainsFunc(r.letters(), leads)
}

// frontierLeaders opens the headline of a plan with a frontier. Neighbouring speeds with one outcome are said once.
func (r result) frontierLeaders() string {
	families := r.frontiers()
	if len(families) != 1 || len(r.Arms) == 1 {
		return ""
	}
	var parts, speeds []string
	names := families[0].names
	for i, name := range names {
		f := r.Lanes[name].Frontier
		speeds = append(speeds, fmt.Sprint(f.Speed))
		if i+1 < len(names) && r.bestAt(r.Lanes[names[i+1]].Frontier) == r.bestAt(f) {
			continue
		}
		at := "at " + joinedWithAnd(speeds)
		if parts == nil {
			at += " tokens/s per user"
		}
		parts = append(parts, at+", "+r.bestAt(f))
		speeds = nil
	}
	return "by " + metric.Label(r.Lanes[names[0]].PrimaryMetric) + ": " + strings.Join(parts, "; ")
}

// loneFrontier is the headline of one arm on a frontier.
func (r result) loneFrontier(family laneGroup) string {
	var parts []string
	for _, name := range family.names {
		f := r.Lanes[name].Frontier
		s := f.Ranking[0]
		switch {
		case s.OutOfReach:
			parts = append(parts, fmt.Sprintf("none at %g, which it never reaches", f.Speed))
		case s.Place == 0:
			parts = append(parts, fmt.Sprintf("no sure figure at %g", f.Speed))
		default:
			parts = append(parts, fmt.Sprintf("%s at %g", figure.Of(s.Estimate, r.Lanes[name].PrimaryMetric), f.Speed))
		}
	}
	return fmt.Sprintf("the best %s of %s at each speed per user (in tokens/s) is %s",
		metric.Label(r.Lanes[family.names[0]].PrimaryMetric), r.armName("A"), strings.Join(parts, ", "))
}

// frontierSection answers what a plan with a frontier asks, so it comes before the effects.
func (v view) frontierSection(rankings []*page.Table) *page.Section {
	s := &page.Section{ID: "frontier", Title: "Frontier", Tables: rankings}
	for _, family := range v.frontiers() {
		s.Charts = append(s.Charts, v.frontierChart(family)...)
		s.Lead = "More users at once give more throughput, and each of them less speed. A line shows the best that " +
			"an arm does while its users still get a given speed. " + v.drawnNote()
	}
	s.Charts = s.Charts[:min(len(s.Charts), maxCharts)]
	return s
}

var throughputLabels = map[string]string{
	metric.OutputTPS.Name:       "output tokens/s, whole server",
	metric.OutputTPSPerGPU.Name: "output tokens/s per GPU",
	metric.TotalTPS.Name:        "prompt and output tokens/s, whole server",
	metric.TotalTPSPerGPU.Name:  "prompt and output tokens/s per GPU",
	metric.CostPerMtok.Name:     "cost of a million output tokens",
	"request_rate":              "requests/s, whole server",
}

func (v view) frontierChart(family laneGroup) []*chart.Chart {
	m := metric.Find(v.Lanes[family.names[0]].PrimaryMetric)
	c := &chart.Chart{
		Title: fmt.Sprintf("%s: %s against speed per user", family.title, m.Label()),
		Note: strings.ToUpper(string(m.Better[:1])) + string(m.Better[1:]) + " and further right is better. " +
			"A whisker is a confidence interval, and a faint point is one load that a launch tried.",
		XLabel:    "tokens/s per user, which 90% of requests reach",
		YLabel:    throughputLabels[m.Name],
		YFromZero: true,
	}
	var probes []*chart.Series
	for letter, s := range v.armSeries(c, chart.Series{Joined: true, Dots: true}, family.names...) {
		for _, name := range family.names {
			v.addSpeed(s, v.Lanes[name], letter)
		}
		probes = append(probes, v.probeSeries(family, letter, s.Colour))
	}
	// Those that come first lie underneath.
	c.Series = append(probes, c.Series...)
	return c.LaidOut()
}

func (v view) addSpeed(s *chart.Series, lane *document.Lane, letter string) {
	for _, standing := range lane.Frontier.Ranking {
		if standing.Arm != letter || standing.Place == 0 && v.Finished() {
			continue
		}
		s.AddPoint(chart.Point{
			X: lane.Frontier.Speed, Y: float64(standing.Estimate),
			Span: &chart.Span{Low: float64(standing.Low), High: float64(standing.High)},
			Label: fmt.Sprintf("%s at %g tokens/s per user: %s %s, with %s streams", s.Name, lane.Frontier.Speed,
				metric.Label(lane.PrimaryMetric), figure.Plain(standing.Estimate), figure.Plain(standing.Concurrency)),
		})
	}
}

// maxProbedLaunches keeps the page small, whatever the number of blocks.
const maxProbedLaunches = 8

// probeSeries restates each probe's output_tps as the primary metric, by the ratio that the two have in the arm.
func (v view) probeSeries(family laneGroup, letter string, colour int) *chart.Series {
	s := &chart.Series{Colour: colour, Dots: true, Faint: true}
	lane := v.Lanes[family.names[0]]
	primary := lane.Arms[letter].Metrics[lane.PrimaryMetric].Stat(metric.Mean)
	output := lane.Arms[letter].Metrics[metric.OutputTPS.Name].Stat(metric.Mean)
	// A lone stream may be many times faster than any speed that was asked for, and would squeeze the lines.
	farthest := 1.25 * v.Lanes[family.names[len(family.names)-1]].Frontier.Speed
	launches := searchesOf(lane, letter)
	for _, launch := range launches[:min(len(launches), maxProbedLaunches)] {
		for _, probe := range launch.Search.Probes {
			if probe.UserTPS == 0 || probe.UserTPS > farthest {
				continue
			}
			ratio := document.Number(probe.OutputTPS) / output
			if metric.Find(lane.PrimaryMetric).Better == metric.Lower {
				ratio = 1 / ratio
			}
			s.Add(document.Number(probe.UserTPS), primary*ratio,
				fmt.Sprintf("%s %s: %s", launch.Incarnation, probe.Phase,
					loadOf(lane, document.Number(probe.Concurrency))))
		}
	}
	return s
}
