package timeline

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// shortestUs is the least that has a course worth drawing.
	shortestUs = 1_000_000
	// The steps of a latency are widened until they have rowsPerStep on average, or are down to fewSteps.
	rowsPerStep = 8
	fewSteps    = 12

	// negligible keeps a mean that is next to nothing from seeming many times another.
	negligible = 0.1

	maxProcesses = 16
	maxLines     = 12
)

var levelNames = map[pb.LogLevel]string{
	pb.LogLevel_LOG_LEVEL_UNSPECIFIED: document.LevelOther,
	pb.LogLevel_LOG_LEVEL_WARNING:     document.LevelWarning,
	pb.LogLevel_LOG_LEVEL_ERROR:       document.LevelError,
}

// Describe is nil under a second.
func (t *Timeline) Describe() *document.Timeline {
	if t == nil || t.lengthUs < shortestUs {
		return nil
	}
	processes := t.oddestFirst()
	d := &document.Timeline{
		Seconds: float64(t.lengthUs) / 1e6, Series: []document.TimeSeries{}, Log: t.gravestLines(),
		Processes:        processes[:min(len(processes), maxProcesses)],
		OmittedProcesses: max(0, len(processes)-maxProcesses),
	}
	for _, k := range t.keys() {
		if k.process == "" || slices.Contains(d.Processes, k.process) {
			d.Series = append(d.Series, meansOf(k, t.means[k]))
		}
	}
	if !t.live {
		d.Series = append(d.Series, t.perSecond(document.SeriesInFlight, &t.busy))
	}
	if len(t.failed.cells) > 0 {
		d.Series = append(d.Series, t.perSecond(document.SeriesFailed, &t.failed))
	}
	return d
}

func (t *Timeline) keys() []key {
	return slices.SortedFunc(maps.Keys(t.means), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.process, b.process))
	})
}

func meansOf(k key, s *series) document.TimeSeries {
	for s.stepUs < sampleStep && len(s.cells) > fewSteps && s.total().count < float64(rowsPerStep*len(s.cells)) {
		s = s.inSteps(2 * s.stepUs)
	}
	d := document.TimeSeries{Name: k.name, Process: k.process, StepSeconds: float64(s.stepUs) / 1e6}
	d.Mean = rounded(s.total().sum / s.total().count)
	for _, c := range s.cells {
		d.Values = append(d.Values, rounded(c.sum/c.count))
	}
	return d
}

// perSecond divides by the time that launches were under load, so that one which ends early pulls no mean down.
func (t *Timeline) perSecond(name string, totals *series) document.TimeSeries {
	totals = totals.inSteps(t.running.stepUs)
	totals.reach(t.lengthUs - 1)
	running := t.running.inSteps(t.running.stepUs)
	if last := len(running.cells) - 1; t.lengthUs-int64(last)*running.stepUs < running.stepUs/2 {
		// A sliver at the end would make a spike of one failure.
		running.foldLast()
		totals.foldLast()
	}
	d := document.TimeSeries{Name: name, StepSeconds: float64(running.stepUs) / 1e6}
	d.Mean = rounded(totals.total().sum / running.total().sum)
	for i, c := range running.cells {
		d.Values = append(d.Values, rounded(totals.cells[i].sum/c.sum))
	}
	return d
}

// rounded keeps the digits that a chart can show.
func rounded(value float64) document.Number {
	// Whatever FormatFloat writes parses.
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	return document.Number(short)
}

// oddestFirst orders the processes by how far any of their means lies from the median of their role's.
func (t *Timeline) oddestFirst() []string {
	ofRole := func(k key) key {
		role, _, _ := strings.Cut(k.process, "/")
		return key{name: k.name, process: role}
	}
	means := map[key]float64{}
	peers := map[key][]float64{}
	for k, s := range t.means {
		if all := s.total(); k.process != "" {
			means[k] = all.sum / all.count
			peers[ofRole(k)] = append(peers[ofRole(k)], means[k])
		}
	}
	for _, values := range peers {
		slices.Sort(values)
	}
	oddness := map[string]float64{}
	for k, mean := range means {
		median := peers[ofRole(k)][(len(peers[ofRole(k)])-1)/2]
		oddness[k.process] = max(oddness[k.process], math.Abs(mean-median)/(math.Abs(median)+negligible))
	}
	return slices.SortedFunc(maps.Keys(oddness), func(a, b string) int {
		return cmp.Or(cmp.Compare(oddness[b], oddness[a]), cmp.Compare(a, b))
	})
}

// gravestLines are in time order.
func (t *Timeline) gravestLines() (described []document.LogLine) {
	lines := slices.SortedStableFunc(slices.Values(t.lines), func(a, b line) int {
		return cmp.Or(cmp.Compare(b.kind.level, a.kind.level), b.launches-a.launches)
	})
	lines = lines[:min(len(lines), maxLines)]
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.us, b.us) })
	for _, l := range lines {
		described = append(described, document.LogLine{
			Seconds: float64(l.us) / 1e6, Launch: l.launch, Process: l.kind.process, Level: levelNames[l.kind.level],
			Text: l.text, Launches: l.launches,
		})
	}
	return described
}
