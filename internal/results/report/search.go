package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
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
	case isOpenLoop(lane):
		return rateIn(lane, level)
	}
	return figure.Plain(level) + " " + text.WordsOfLoad(lane.MultiTurn).Stream + "s"
}

func isOpenLoop(lane *document.Lane) bool {
	return lane.Search == document.SearchRate || lane.Search == "" && lane.Rate > 0
}

// rateIn writes a number of the lane's cases a second.
func rateIn(lane *document.Lane, rate document.Number) string {
	if !rate.Known() {
		return figure.Unknown
	}
	return text.WordsOfLoad(lane.MultiTurn).Rate(figure.Plain(rate))
}

func searchesOf(lane *document.Lane, letter string) []*document.Incarnation {
	return slices.DeleteFunc(slices.Clone(lane.Incarnations), func(launch *document.Incarnation) bool {
		return launch.Arm != letter || launch.Search == nil
	})
}

// capacities says what each arm's searches found, and what limited them.
func (r result) capacities() *page.Table {
	t := newTable("Capacity: the highest load that meets the SLO, interpolated between the loads tried",
		page.Text("lane", "arm"), page.Figures("mean", "range of launches", "peak throughput"), page.Text("limited by"))
	t.Note = r.sloNote()
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			launches := searchesOf(lane, letter)
			if len(launches) == 0 || lane.Frontier != nil {
				continue
			}
			capacity := lane.Arms[letter].Metrics[metric.Capacity.Name]
			mean, spread := "none", ""
			if capacity.Count > 0 {
				mean = loadOf(lane, capacity.Mean)
			}
			if capacity.Count > 1 {
				spread = figure.Plain(capacity.Min) + " to " + figure.Plain(capacity.Max)
			}
			t.Add(r.placeCells(name, letter)[0], r.armName(letter), mean, spread,
				rateIn(lane, meanCeiling(launches)), limitsInWords(launches))
		}
	}
	return t.Tidy()
}

// sloNote states the SLO of each lane that has one. Lanes with the same share a sentence.
func (r result) sloNote() string {
	var notes []string
	families := map[string][]string{}
	for _, lane := range r.lanes() {
		slo := sloInWords(lane.SLO)
		if slo != "" && len(families[slo]) == 0 {
			notes = append(notes, slo)
		}
		if !slices.Contains(families[slo], lane.Family) {
			families[slo] = append(families[slo], lane.Family)
		}
	}
	for i, slo := range notes {
		notes[i] = "SLO: " + slo + "."
		if len(notes) > 1 {
			notes[i] = "SLO of " + strings.Join(families[slo], ", ") + ": " + slo + "."
		}
	}
	return strings.Join(notes, " ")
}

func sloInWords(slo *document.SLO) string {
	if slo == nil {
		return ""
	}
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(slo.Limits)) {
		limits = append(limits, metric.Label(name)+" within "+figure.Quantity(document.Number(slo.Limits[name]), "s"))
	}
	return percentOf(document.Number(slo.Attainment)) + " of requests have " + strings.Join(limits, " and ")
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
	return countedLimits(launches, func(limit string) string { return limit })
}

// limitsInWords is limitsOf for people.
func limitsInWords(launches []*document.Incarnation) string {
	return countedLimits(launches, search.Limit)
}

func countedLimits(launches []*document.Incarnation, name func(limit string) string) string {
	counts := map[string]int{}
	for _, launch := range launches {
		counts[cmp.Or(name(launch.Search.LimitedBy), "an unfinished search")]++
	}
	limits := slices.Sorted(maps.Keys(counts))
	if len(limits) == 1 {
		return limits[0]
	}
	slices.SortStableFunc(limits, func(a, b string) int { return counts[b] - counts[a] })
	for at, limit := range limits {
		limits[at] = fmt.Sprintf("%s (%s)", limit, text.Count(counts[limit], "launch"))
	}
	return strings.Join(limits, ", ")
}

// loneCapacity is the headline of one arm in a lane that searches.
func (r result) loneCapacity(name string) string {
	lane := r.Lanes[name]
	capacity := lane.Arms["A"].Metrics[metric.Capacity.Name]
	if capacity.Count == 0 {
		return cmp.Or(r.quoting(r.unmetSLO()).text, "the search found no capacity")
	}
	return fmt.Sprintf("%s has a capacity of %s%s: the highest load at which it meets the SLO",
		r.armName("A"), concurrent(lane, capacity.Mean), r.inLane(name))
}

// concurrent is loadOf for a sentence.
func concurrent(lane *document.Lane, level document.Number) string {
	if isOpenLoop(lane) {
		return loadOf(lane, level)
	}
	return strings.Replace(loadOf(lane, level), " ", " concurrent ", 1)
}

// unmetSLO is the finding of a lone arm whose search in the first lane found no capacity, if that is so.
func (r result) unmetSLO() document.Finding {
	name := r.LaneOrder[0]
	lane := r.Lanes[name]
	for _, f := range r.findingsOf("A", finding.FigureNotFound) {
		if f.Lane == name && lane.Frontier == nil && lane.Arms["A"].Metrics[metric.Capacity.Name].Count == 0 {
			return f
		}
	}
	return document.Finding{}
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
		Note: fmt.Sprintf("Each point is one load that a launch tried. At or under the line it met the SLO (%s). "+
			"A point at %d stands for more, or for failed requests.",
			cmp.Or(sloInWords(lane.SLO), "the plan's limits on latency"), maxStrain),
		XLabel:    "streams",
		YLabel:    "latency as a multiple of its limit",
		YFromZero: true,
		Rules:     []chart.Rule{{Y: 1, Label: "the SLO"}},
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
		s.Add(level, strain, fmt.Sprintf("%s %s: %s, %s within the SLO; worst: %s",
			launch.Incarnation, probe.Phase,
			loadOf(lane, level), figure.Quantity(probe.Attainment, "share"), probe.Worst))
	}
}
