package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

// maxStrain is the top of the chart. A queue that grows without end would otherwise flatten all that is near the slo.
const maxStrain = 3

// loadOf writes a level of the load that a lane searches.
func loadOf(lane *document.Lane, level document.Number) string {
	switch {
	case !level.Known():
		return figure.Unknown
	case lane.Search == document.SearchRate:
		return figure.Plain(level) + " requests/s"
	}
	return figure.Plain(level) + " streams"
}

func searchesOf(lane *document.Lane, letter string) []*document.Incarnation {
	return slices.DeleteFunc(slices.Clone(lane.Incarnations), func(launch *document.Incarnation) bool {
		return launch.Arm != letter || launch.Search == nil
	})
}

// capacities says what each arm's searches found, and what limited them.
func (r result) capacities() *page.Table {
	t := newTable("Capacity",
		page.Text("lane", "arm"), page.Figures("mean", "range", "ceiling"), page.Text("limited by"))
	t.Note = "The other figures of these lanes are at each launch's own capacity, so their times do not compare."
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			launches := searchesOf(lane, letter)
			if len(launches) == 0 || lane.Frontier != nil {
				continue
			}
			capacity := lane.Arms[letter].Metrics[metric.Capacity.Name]
			spread := ""
			if capacity.Count > 1 {
				spread = figure.Plain(capacity.Min) + " to " + figure.Plain(capacity.Max)
			}
			t.Add(name, r.armName(letter), loadOf(lane, capacity.Mean), spread,
				figure.Quantity(meanCeiling(launches), "requests/s"), limitsOf(launches))
		}
	}
	return t.Tidy()
}

func meanCeiling(launches []*document.Incarnation) document.Number {
	var ceilings []float64
	for _, launch := range launches {
		if launch.Search.Ceiling.Known() {
			ceilings = append(ceilings, float64(launch.Search.Ceiling))
		}
	}
	return document.Number(stats.Mean(ceilings))
}

// limitsOf lists what limited some launches, the commonest first.
func limitsOf(launches []*document.Incarnation) string {
	counts := map[string]int{}
	for _, launch := range launches {
		counts[cmp.Or(launch.Search.LimitedBy, "unfinished")]++
	}
	limits := slices.Sorted(maps.Keys(counts))
	if len(limits) == 1 {
		return limits[0]
	}
	slices.SortStableFunc(limits, func(a, b string) int { return counts[b] - counts[a] })
	for at, limit := range limits {
		limits[at] = fmt.Sprintf("%s in %d", limit, counts[limit])
	}
	return strings.Join(limits, ", ")
}

// loneCapacity is the headline of one arm in a lane that searches.
func (r result) loneCapacity(name string) string {
	lane := r.Lanes[name]
	launches := searchesOf(lane, "A")
	capacity := lane.Arms["A"].Metrics[metric.Capacity.Name]
	if capacity.Count == 0 {
		return fmt.Sprintf("%s met the slo at no load%s: %s",
			r.armName("A"), r.inLane(name), search.Explain(launches[0].Search.LimitedBy))
	}
	headline := fmt.Sprintf("%s has a capacity of %s%s, limited by %s",
		r.armName("A"), loadOf(lane, capacity.Mean), r.inLane(name), limitsOf(launches))
	if unmet := len(launches) - capacity.Count; unmet > 0 {
		headline += ", but met the slo at no load in " + text.Count(unmet, "launch")
	}
	return headline
}

// searchCharts draws each lane's probes against its slo.
func (v view) searchCharts() (charts []*chart.Chart) {
	for name, lane := range v.lanes() {
		if lane.Search != "" && lane.Frontier == nil {
			charts = append(charts, v.searchChart(name, lane)...)
		}
	}
	return charts
}

func (v view) searchChart(name string, lane *document.Lane) []*chart.Chart {
	c := &chart.Chart{
		Title: name + ": the search for capacity",
		Note: fmt.Sprintf("Each point is one load that a launch tried. At or under the line it met the slo, "+
			"the plan's limits on latency. A point at %d stands for more, or for failed requests.", maxStrain),
		XLabel:    "streams",
		YLabel:    "latency as a multiple of its limit",
		YFromZero: true,
		Rules:     []chart.Rule{{Y: 1, Label: "the slo"}},
	}
	if lane.Search == document.SearchRate {
		c.XLabel = "requests a second"
	}
	for letter, s := range v.armSeries(c, chart.Series{Dots: true}, name) {
		for _, launch := range searchesOf(lane, letter) {
			addProbes(s, lane, launch)
		}
		if capacity := lane.Arms[letter].Metrics[metric.Capacity.Name].Stat(metric.Mean); capacity.Known() {
			s.Figure = "capacity " + loadOf(lane, capacity)
		}
	}
	return c.LaidOut()
}

// addProbes leaves out the closed loops that look for a ceiling, which are not held to the slo.
func addProbes(s *chart.Series, lane *document.Lane, launch *document.Incarnation) {
	for _, probe := range launch.Search.Probes {
		if probe.Kind != search.KindName(search.Trial) && probe.Kind != search.KindName(search.Scout) {
			continue
		}
		level := document.Number(cmp.Or(probe.Rate, float64(probe.Concurrency)))
		strain := document.Number(maxStrain)
		if probe.Strain.Known() {
			strain = min(strain, probe.Strain)
		}
		s.Add(level, strain, fmt.Sprintf("%s %s: %s, %s within the slo; worst: %s",
			launch.Incarnation, probe.Phase,
			loadOf(lane, level), figure.Quantity(probe.Attainment, "share"), probe.Worst))
	}
}
