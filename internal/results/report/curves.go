package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/text"
)

const whiskerNote = "A whisker runs from the lowest launch to the highest."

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

// levelOf says what load a lane is under.
func levelOf(lane *document.Lane) string {
	words := text.WordsOfLoad(lane.MultiTurn)
	switch {
	case lane.Frontier != nil:
		return fmt.Sprintf("at %g tokens/s per user", lane.Frontier.Speed)
	case lane.Search != "":
		return "at capacity"
	case lane.Rate > 0:
		return words.Rate(fmt.Sprint(lane.Rate))
	}
	return text.Count(max(1, lane.Concurrency), words.Stream)
}

// reading is one statistic of a metric. Charts draw the mean, so that their figures are those of the effects.
type reading struct {
	*metric.Metric
	stat string
}

func (g reading) of(m document.Metrics) document.Number { return m[g.Name].Stat(g.stat) }

func (g reading) describe(m document.Metrics) string {
	return g.Name + " " + figure.Quantity(g.of(m), g.Unit)
}

// pointOf places an arm in a lane, with the spread of its launches.
func pointOf(name string, lane *document.Lane, letter string, x, y reading) chart.Point {
	var ofLaunches []float64
	for _, launch := range lane.Incarnations {
		if value := y.of(launch.Metrics); launch.Arm == letter && value.Known() {
			ofLaunches = append(ofLaunches, float64(value))
		}
	}
	m := lane.Arms[letter].Metrics
	label := name + ": " + x.describe(m) + ", " + y.describe(m)
	p := chart.Point{X: float64(x.of(m)), Y: float64(y.of(m)), Label: label}
	if len(ofLaunches) > 1 {
		p.Span = &chart.Span{Low: slices.Min(ofLaunches), High: slices.Max(ofLaunches)}
	}
	return p
}

// loadCharts shows how speed trades against throughput, across the levels of each lane of the plan.
func (v view) loadCharts() (charts []*chart.Chart) {
	for _, family := range v.groupLanes(func(_ string, lane *document.Lane) string { return lane.Family }) {
		if v.Lanes[family.names[0]].Frontier != nil {
			continue
		}
		latency := &chart.Chart{
			Title:  family.title + ": latency against throughput",
			Note:   "Lower and further right is better. " + whiskerNote,
			XLabel: "mean output tokens/s, all users",
			YLabel: "mean end-to-end latency",
		}
		throughput := reading{metric.OutputTPS, metric.Mean}
		charts = slices.Concat(charts,
			v.speedChart(family), v.levelChart(latency, family, throughput, reading{metric.E2E, metric.Mean}))
	}
	return charts
}

// speedChart sets what a GPU yields against what each user gets. Without a count of GPUs it is for a whole server.
func (v view) speedChart(family laneGroup) []*chart.Chart {
	c := &chart.Chart{
		Title:  family.title + ": throughput per GPU against speed per user",
		Note:   "Higher and further right is better. " + whiskerNote,
		XLabel: "mean tokens/s per user",
		YLabel: "mean " + throughputLabels[metric.OutputTPSPerGPU.Name],
	}
	throughput := metric.OutputTPSPerGPU
	if slices.ContainsFunc(v.drawn(family.names...), func(letter string) bool { return v.Arms[letter].GPUs == 0 }) {
		throughput = metric.OutputTPS
		c.Title = family.title + ": throughput against speed per user"
		c.YLabel = "mean " + throughputLabels[metric.OutputTPS.Name]
		c.Note += " Set gpus for every arm to see this per GPU."
	}
	perUser := reading{metric.Find("decode_tps"), metric.Mean}
	return v.levelChart(c, family, perUser, reading{throughput, metric.Mean})
}

func (v view) levelChart(c *chart.Chart, family laneGroup, x, y reading) []*chart.Chart {
	c.YUnit = y.Unit
	c.YFromZero = true
	c.TextsOnce = len(v.Arms) > 2
	names := slices.SortedStableFunc(slices.Values(family.names), func(a, b string) int {
		return cmp.Or(cmp.Compare(v.Lanes[a].Rate, v.Lanes[b].Rate),
			cmp.Compare(v.Lanes[a].Concurrency, v.Lanes[b].Concurrency))
	})
	for letter, s := range v.armSeries(c, chart.Series{Joined: true, Dots: true}, names...) {
		for _, name := range names {
			p := pointOf(name, v.Lanes[name], letter, x, y)
			p.Text = levelOf(v.Lanes[name])
			s.AddPoint(p)
		}
	}
	return c.LaidOut()
}

// depthCharts shows the time to first token by the length of the prompt, for the lanes that sweep it.
func (v view) depthCharts() (charts []*chart.Chart) {
	for _, group := range v.groupLanes(stemAtLoad) {
		c := &chart.Chart{
			Title:     group.title + ": TTFT by prompt length",
			Note:      "Lower is better. " + whiskerNote,
			XLabel:    "prompt tokens",
			YLabel:    "mean time to first token (TTFT)",
			YUnit:     "s",
			YFromZero: true,
		}
		for _, cache := range v.cacheModes(group.names) {
			v.addDepthSeries(c, cache, group.names)
		}
		if slices.ContainsFunc(c.Series, spansDepths) {
			charts = append(charts, c.LaidOut()...)
		}
	}
	return charts
}

func stemAtLoad(name string, lane *document.Lane) string {
	stem, _, _ := strings.Cut(name, "/")
	return stem + " at " + strings.TrimPrefix(levelOf(lane), "at ")
}

func (r result) cacheModes(laneNames []string) (modes []string) {
	for _, name := range laneNames {
		if mode := r.Lanes[name].Cache; !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	return modes
}

// addDepthSeries adds each arm's series for a cache mode, with its points from the shortest prompt up.
func (v view) addDepthSeries(c *chart.Chart, cache string, laneNames []string) {
	depth := reading{metric.PromptTokens, metric.Mean}
	ttft := reading{metric.TTFT, metric.Mean}
	style := chart.Series{Joined: true, Dots: true, Dashed: cache == "warm"}
	for letter, s := range v.armSeries(c, style, laneNames...) {
		s.Name += ", " + cache + " cache"
		for _, name := range laneNames {
			if lane := v.Lanes[name]; lane.Cache == cache {
				p := pointOf(name, lane, letter, depth, ttft)
				p.Text = figure.Quantity(document.Number(p.Y), ttft.Unit)
				s.AddPoint(p)
			}
		}
		slices.SortStableFunc(s.Points, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
	}
}

// spansDepths reports whether the longest prompt is over a tenth longer than the shortest.
func spansDepths(s *chart.Series) bool {
	return len(s.Points) > 1 && s.Points[len(s.Points)-1].X > 1.1*s.Points[0].X
}
