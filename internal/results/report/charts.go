package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// bar is an interval against zero and its limit. Places are percentages of the bar's width.
type bar struct {
	Label, Figures, Verdict, Tone string
	Low, High, Estimate           float64
	Zero, Limit                   *float64
}

// Bars draws the effects. Those in percent share one scale.
func (r result) Bars() (bars []bar) {
	all := slices.DeleteFunc(r.judgements(), func(j judged) bool { return !j.Low.Known() || !j.High.Known() })
	all = all[:min(len(all), maxRows)]
	var shared []float64
	for _, j := range all {
		if j.Unit == document.UnitPercent {
			shared = append(shared, j.marks()...)
		}
	}
	for _, j := range all {
		marks := j.marks()
		if j.Unit == document.UnitPercent {
			marks = shared
		}
		bars = append(bars, r.bar(j, newAxis(marks, 2, 98)))
	}
	return bars
}

func (r result) bar(j judged, scale axis) bar {
	b := bar{
		Label:    strings.TrimSpace(j.lane + " · " + j.what + " " + r.candidate(j.candidate)),
		Figures:  estimate(j.Interval),
		Verdict:  j.verdict,
		Tone:     tone(j.verdict),
		Low:      scale.place(float64(j.Low)),
		High:     scale.place(float64(j.High)),
		Estimate: scale.place(float64(j.Estimate)),
	}
	if j.isRelative() {
		b.Zero = new(scale.place(0))
	}
	if j.gate != nil {
		b.Limit = new(scale.place(float64(j.gate.Threshold)))
		b.Figures += ", limit " + limit(j.gate)
	}
	return b
}

func (j judged) isRelative() bool { return j.gate == nil || j.gate.MaxRegression.Known() }

func (j judged) marks() []float64 {
	marks := []float64{float64(j.Low), float64(j.High)}
	if j.isRelative() {
		marks = append(marks, 0)
	}
	if j.gate != nil {
		marks = append(marks, float64(j.gate.Threshold))
	}
	return marks
}

// addSeries gives a chart a series in an arm's colour.
func (r result) addSeries(c *chart, letter string, style series) *series {
	style.Name = r.armName(letter)
	style.Colour = experiment.ArmOf(letter) % armColours
	c.Series = append(c.Series, &style)
	return &style
}

// LaneCharts shows a lane's incarnations in time order, and how its latencies are distributed.
func (r result) LaneCharts(name string) []*chart {
	lane := r.Lanes[name]
	return slices.Concat(
		r.driftChart(lane),
		r.distributionChart(lane, metric.TTFT),
		r.distributionChart(lane, metric.TPOT),
		r.distributionChart(lane, metric.E2E),
	)
}

func (r result) driftChart(lane *document.Lane) []*chart {
	primary := metric.Find(lane.PrimaryMetric)
	c := &chart{
		Title:  "Mean " + primary.Name + " of each incarnation",
		XLabel: "launches, in time order",
		yUnit:  primary.Unit,
	}
	ordered := slices.SortedStableFunc(slices.Values(lane.Incarnations), func(a, b *document.Incarnation) int {
		return a.Launched.Compare(b.Launched)
	})
	for _, letter := range r.letters() {
		s := r.addSeries(c, letter, series{Dots: true})
		for at, i := range ordered {
			if i.Arm == letter {
				mean := i.Metrics[primary.Name].Mean
				label := fmt.Sprintf("%s %s: %s", i.Incarnation, i.Agent, quantity(mean, primary.Unit))
				s.add(document.Number(at+1), mean, label)
			}
		}
	}
	charts := c.laidOut()
	// There is no launch between two others.
	c.XTicks = slices.DeleteFunc(c.XTicks, func(t tick) bool { return strings.Contains(t.Label, ".") })
	return charts
}

func (r result) distributionChart(lane *document.Lane, m *metric.Metric) []*chart {
	c := &chart{Title: "Distribution of " + m.Name, XLabel: "percentile of requests", yUnit: m.Unit}
	for _, letter := range r.letters() {
		s := r.addSeries(c, letter, series{Joined: true})
		quantiles := lane.Arms[letter].Quantiles[m.Name]
		for at, value := range quantiles {
			s.add(document.Number(100*at/(len(quantiles)-1)), value, "")
		}
	}
	return c.laidOut()
}

// laneGroup is the lanes that share a chart.
type laneGroup struct {
	title string
	names []string
}

// groupLanes keeps the plan's order.
func (r result) groupLanes(titleOf func(name string, lane *document.Lane) string) (groups []laneGroup) {
	for name, lane := range r.lanes() {
		title := titleOf(name, lane)
		at := slices.IndexFunc(groups, func(g laneGroup) bool { return g.title == title })
		if at < 0 {
			at = len(groups)
			groups = append(groups, laneGroup{title: title})
		}
		groups[at].names = append(groups[at].names, name)
	}
	return groups
}

// LoadCharts shows throughput against latency across the levels of each lane of the plan.
func (r result) LoadCharts() (charts []*chart) {
	for _, family := range r.groupLanes(func(_ string, lane *document.Lane) string { return lane.Family }) {
		c := &chart{
			Title:  family.title + ": median e2e by throughput",
			XLabel: "output tokens per second, one point a level",
			yUnit:  "s",
		}
		for _, letter := range r.letters() {
			s := r.addSeries(c, letter, series{Joined: true, Dots: true})
			for _, name := range family.names {
				m := r.Lanes[name].Arms[letter].Metrics
				s.add(m[metric.OutputTPS.Name].Stat(metric.Pooled), m[metric.E2E.Name].Median, name)
			}
		}
		charts = append(charts, c.laidOut()...)
	}
	return charts
}

// DepthCharts shows the time to first token by the length of the prompt, for the lanes that sweep it.
func (r result) DepthCharts() (charts []*chart) {
	for _, group := range r.groupLanes(stemAtLoad) {
		c := &chart{Title: group.title + ": median ttft by depth", XLabel: "prompt tokens", yUnit: "s"}
		for _, letter := range r.letters() {
			r.addDepthSeries(c, letter, group.names)
		}
		if slices.ContainsFunc(c.Series, spansDepths) {
			charts = append(charts, c.laidOut()...)
		}
	}
	return charts
}

func stemAtLoad(name string, lane *document.Lane) string {
	stem, _, _ := strings.Cut(name, "/")
	if lane.Search != "" {
		return stem + " at capacity"
	}
	if lane.Rate > 0 {
		return fmt.Sprintf("%s at %g requests/s", stem, lane.Rate)
	}
	return fmt.Sprintf("%s at concurrency %d", stem, max(1, lane.Concurrency))
}

// addDepthSeries adds an arm's series for each cache mode, with its points from the shortest prompt up.
func (r result) addDepthSeries(c *chart, letter string, laneNames []string) {
	byCache := map[string]*series{}
	for _, name := range laneNames {
		lane := r.Lanes[name]
		s := byCache[lane.Cache]
		if s == nil {
			s = r.addSeries(c, letter, series{Joined: true, Dots: true, Dashed: lane.Cache == "warm"})
			s.Name += ", " + lane.Cache
			byCache[lane.Cache] = s
		}
		m := lane.Arms[letter].Metrics
		label := name + ": " + valueOf(m["prefill_tps"].Median, "prefill_tps")
		s.add(m[metric.PromptTokens.Name].Median, m[metric.TTFT.Name].Median, label)
	}
	for _, s := range byCache {
		slices.SortStableFunc(s.Points, func(a, b point) int { return cmp.Compare(a.X, b.X) })
	}
}

// spansDepths reports whether the longest prompt is over a tenth longer than the shortest.
func spansDepths(s *series) bool {
	return len(s.Points) > 1 && s.Points[len(s.Points)-1].X > 1.1*s.Points[0].X
}
