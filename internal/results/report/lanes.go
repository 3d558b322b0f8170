package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

const (
	// maxDetailedArms bounds the page: it is the arms of all the lanes that get charts and a table of their own.
	maxDetailedArms = 256
	maxOpenLanes    = 12
	maxLaneFindings = 8
)

// laneVerdicts gives the gravest word for each lane.
func (v view) laneVerdicts() map[string]string {
	words := map[string]string{}
	raise := func(lane, word string) {
		if gravity(word) > gravity(words[lane]) {
			words[lane] = word
		}
	}
	for _, j := range v.judged {
		raise(j.laneName(), j.verdict)
	}
	for _, f := range v.Findings {
		if f.Effect != finding.Note {
			raise(f.Lane, page.Caution)
		}
	}
	for name, lane := range v.lanes() {
		if len(lane.Errors) > 0 {
			raise(name, page.Caution)
		}
		if !lane.Valid {
			raise(name, string(document.Invalid))
		}
	}
	return words
}

// lanesByAttention lists the lanes, gravest first.
func (v view) lanesByAttention() []string {
	words := v.laneVerdicts()
	var names []string
	for _, j := range v.judged {
		names = append(names, j.laneName())
	}
	seen := map[string]bool{}
	names = slices.DeleteFunc(append(names, v.LaneOrder...), func(name string) bool {
		again := seen[name]
		seen[name] = true
		return again
	})
	slices.SortStableFunc(names, func(a, b string) int { return gravity(words[b]) - gravity(words[a]) })
	return names
}

func (v view) detailedLanes() int { return maxDetailedArms / len(v.Arms) }

func (v view) laneCards() (cards []page.LaneCard) {
	words := v.laneVerdicts()
	for at, name := range v.lanesByAttention() {
		lane := v.Lanes[name]
		card := page.LaneCard{
			Name: name, Verdict: words[name], Load: loadAndCache(lane),
			Figure: v.laneFigure(name), Findings: v.capitalised(v.laneFindings(name)...),
		}
		if at < v.detailedLanes() {
			card.Open = at == 0 || at < maxOpenLanes && needsAttention(card.Verdict)
			card.Charts = v.laneCharts(name)
			card.Metrics = v.laneMetrics(lane)
			card.Metrics.HidesTerms = !card.Open
		}
		cards = append(cards, card)
	}
	return cards
}

func loadAndCache(lane *document.Lane) string {
	load := levelOf(lane)
	if lane.Cache == "cold" || lane.Cache == "warm" {
		load += ", " + lane.Cache + " cache"
	}
	if len(lane.Alongside) > 0 {
		load += ", alongside " + strings.Join(lane.Alongside, " and ")
	}
	return load
}

// laneFigure is the lane's gravest effect, or else the baseline's primary metric.
func (v view) laneFigure(name string) string {
	if all := v.judgedByLane[name]; len(all) > 0 && all[0].Estimate.Known() {
		j := all[0]
		return strings.TrimSpace(v.candidate(j.candidate) + " " + j.what + " " + figure.Estimate(j.Interval))
	}
	lane := v.Lanes[name]
	if len(v.Arms) > 1 || lane.Arms["A"].Metrics[lane.PrimaryMetric].Count == 0 {
		return ""
	}
	return metric.Label(lane.PrimaryMetric) + " " + meanOf(lane.Arms["A"].Metrics, lane.PrimaryMetric)
}

func (v view) laneFindings(name string) (messages []string) {
	// The requests that a crash left missing are an issue of the lane, and no finding.
	messages = slices.Clone(v.Lanes[name].Issues)
	for _, f := range v.Findings {
		if f.Lane == name && !slices.Contains(messages, f.Message) {
			messages = append(messages, f.Message)
		}
	}
	return page.FirstOf(messages, maxLaneFindings)
}

// laneCharts shows a lane's launches in time order, and how its latencies are distributed.
func (v view) laneCharts(name string) []*chart.Chart {
	return slices.Concat(
		v.launchChart(name),
		v.distributionChart(name, metric.TTFT, "time to first token"),
		v.distributionChart(name, metric.TPOT, "time for each further token"),
		v.distributionChart(name, metric.E2E, "time to the end of a response"),
	)
}

func (v view) launchChart(name string) []*chart.Chart {
	lane := v.Lanes[name]
	primary := reading{metric.Find(lane.PrimaryMetric), metric.Mean}
	c := &chart.Chart{
		Title:  "Mean " + primary.Label() + " of each launch",
		XLabel: "launches, in time order",
		YLabel: primary.Label(),
		YUnit:  primary.Unit,
		XWhole: true,
	}
	if primary.Better != metric.Neither {
		c.YLabel += ", " + string(primary.Better) + " is better"
	}
	ordered := slices.SortedStableFunc(slices.Values(lane.Incarnations), func(a, b *document.Incarnation) int {
		return a.Launched.Compare(b.Launched)
	})
	for letter, s := range v.armSeries(c, chart.Series{Dots: true}, name) {
		s.Figure = "mean " + figure.Quantity(primary.of(lane.Arms[letter].Metrics), primary.Unit)
		for at, launch := range ordered {
			if launch.Arm == letter {
				label := fmt.Sprintf("launch %s on %s: %s",
					launch.Incarnation, launch.Agent, primary.describe(launch.Metrics))
				s.Add(document.Number(at+1), primary.of(launch.Metrics), label)
			}
		}
	}
	return c.LaidOut()
}

func (v view) distributionChart(name string, m *metric.Metric, inWords string) []*chart.Chart {
	c := &chart.Chart{
		Title: "Distribution of " + m.Label(), XLabel: "percentile of requests", YLabel: inWords, YUnit: m.Unit,
	}
	for letter, s := range v.armSeries(c, chart.Series{Joined: true}, name) {
		arm := v.Lanes[name].Arms[letter]
		summary := arm.Metrics[m.Name]
		s.Figure = fmt.Sprintf("median %s, p99 %s",
			figure.Quantity(summary.Median, m.Unit), figure.Quantity(summary.P99, m.Unit))
		quantiles := arm.Quantiles[m.Name]
		for at, value := range quantiles {
			percentile := 100 * at / (len(quantiles) - 1)
			label := fmt.Sprintf("%s: p%d %s", s.Name, percentile, figure.Quantity(value, m.Unit))
			s.Add(document.Number(percentile), value, label)
		}
	}
	return c.LaidOut()
}
