package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
		scale := newAxis(marks, 2, 98)
		b := bar{
			Label: strings.TrimSpace(j.lane + " · " + j.what + " " + r.candidate(j.candidate)), Figures: estimate(j.Interval), Verdict: j.verdict,
			Tone: tone(j.verdict), Low: scale.place(float64(j.Low)), High: scale.place(float64(j.High)), Estimate: scale.place(float64(j.Estimate)),
		}
		if j.isRelative() {
			b.Zero = new(scale.place(0))
		}
		if j.gate != nil {
			b.Limit, b.Figures = new(scale.place(float64(j.gate.Threshold))), b.Figures+", limit "+limit(j.gate)
		}
		bars = append(bars, b)
	}
	return bars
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

func (r result) newSeries(letter string) *series {
	return &series{Name: r.armName(letter), Colour: int(letter[0]-'A') % armColours}
}

// LaneCharts shows a lane's incarnations in time order, and how its latencies are distributed.
func (r result) LaneCharts(name string) []*chart {
	lane := r.Lanes[name]
	primary := metric.Find(lane.PrimaryMetric)
	drift := &chart{Title: "Mean " + primary.Name + " of each incarnation", XLabel: "launches, in time order", yUnit: primary.Unit}
	ordered := slices.SortedStableFunc(slices.Values(lane.Incarnations), func(a, b *document.Incarnation) int { return a.Launched.Compare(b.Launched) })
	for _, letter := range r.letters() {
		s := r.newSeries(letter)
		s.Dots, drift.Series = true, append(drift.Series, s)
		for at, i := range ordered {
			if mean := i.Metrics[primary.Name].Mean; i.Arm == letter {
				s.add(document.Number(at+1), mean, fmt.Sprintf("%s %s: %s", i.Incarnation, i.Agent, quantity(mean, primary.Unit)))
			}
		}
	}
	charts := drift.laidOut()
	drift.XTicks = slices.DeleteFunc(drift.XTicks, func(t tick) bool { return strings.Contains(t.Label, ".") })
	for _, m := range []*metric.Metric{metric.TTFT, metric.TPOT, metric.E2E} {
		spread := &chart{Title: "Distribution of " + m.Name, XLabel: "percentile of requests", yUnit: m.Unit}
		for _, letter := range r.letters() {
			s, quantiles := r.newSeries(letter), lane.Arms[letter].Quantiles[m.Name]
			s.Joined, spread.Series = true, append(spread.Series, s)
			for at, value := range quantiles {
				s.add(document.Number(100*at/(len(quantiles)-1)), value, "")
			}
		}
		charts = append(charts, spread.laidOut()...)
	}
	return charts
}

// grouped returns lane names by a key, in the plan's order.
func (r result) grouped(key func(name string, lane *document.Lane) string) (keys []string, groups map[string][]string) {
	groups = map[string][]string{}
	for name, lane := range r.lanes() {
		k := key(name, lane)
		if groups[k] == nil {
			keys = append(keys, k)
		}
		groups[k] = append(groups[k], name)
	}
	return keys, groups
}

// LoadCharts shows throughput against latency across the levels of each lane of the plan.
func (r result) LoadCharts() (charts []*chart) {
	families, lanes := r.grouped(func(_ string, lane *document.Lane) string { return lane.Family })
	for _, family := range families {
		c := &chart{Title: family + ": median e2e by throughput", XLabel: "output tokens per second, one point a level", yUnit: "s"}
		for _, letter := range r.letters() {
			s := r.newSeries(letter)
			s.Joined, s.Dots, c.Series = true, true, append(c.Series, s)
			for _, name := range lanes[family] {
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
	titles, lanes := r.grouped(func(name string, lane *document.Lane) string {
		stem, _, _ := strings.Cut(name, "/")
		if lane.Rate > 0 {
			return fmt.Sprintf("%s at %g requests/s", stem, lane.Rate)
		}
		return fmt.Sprintf("%s at concurrency %d", stem, max(1, lane.Concurrency))
	})
	for _, title := range titles {
		c, byName, deepens := &chart{Title: title + ": median ttft by depth", XLabel: "prompt tokens", yUnit: "s"}, map[string]*series{}, false
		for _, letter := range r.letters() {
			for _, name := range lanes[title] {
				lane := r.Lanes[name]
				s := byName[letter+lane.Cache]
				if s == nil {
					s = r.newSeries(letter)
					s.Name, s.Joined, s.Dots, s.Dashed = s.Name+", "+lane.Cache, true, true, lane.Cache == "warm"
					byName[letter+lane.Cache], c.Series = s, append(c.Series, s)
				}
				m := lane.Arms[letter].Metrics
				s.add(m[metric.PromptTokens.Name].Median, m[metric.TTFT.Name].Median, name+": "+valueOf(m["prefill_tps"].Median, "prefill_tps"))
				slices.SortFunc(s.Points, func(a, b point) int { return cmp.Compare(a.X, b.X) })
				deepens = deepens || len(s.Points) > 1 && s.Points[len(s.Points)-1].X > 1.1*s.Points[0].X
			}
		}
		if deepens {
			charts = append(charts, c.laidOut()...)
		}
	}
	return charts
}
