package diagnose

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

const (
	// leastSize is the share of itself by which a counter must move to be listed.
	leastSize = 0.05
	// maxEngineCounters is how many of an engine's own a comparison lists.
	maxEngineCounters = 12
)

func isIndicator(name string) bool {
	_, found := metric.FindIndicator(name)
	return found
}

// sizeOf runs from 0 to 1, whatever the unit. A share of 0.1% that doubles is small.
func sizeOf(c document.CounterChange) float64 {
	change := math.Abs(float64(c.Value - c.Baseline))
	if indicator, _ := metric.FindIndicator(c.Name); indicator.Unit == "share" {
		return change
	}
	return change / float64(max(c.Value, c.Baseline))
}

// movedCounters tests the indicators apart from the engine's own counters. Those may be hundreds, and would leave the
// indicators no share of the error.
func (c comparison) movedCounters() []document.CounterChange {
	all := c.pairedReadings()
	indicators, ofEngine := maps.Clone(all), maps.Clone(all)
	maps.DeleteFunc(indicators, func(key counterKey, _ []tally.Figures) bool { return !isIndicator(key.name) })
	maps.DeleteFunc(ofEngine, func(key counterKey, _ []tally.Figures) bool { return isIndicator(key.name) })
	moved := c.moved(ofEngine)
	return slices.Concat(c.moved(indicators), moved[:min(len(moved), maxEngineCounters)])
}

// pairedReadings keeps what every launch showed.
func (c comparison) pairedReadings() map[counterKey][]tally.Figures {
	paired := map[counterKey][]tally.Figures{}
	for _, p := range c.Pairs {
		ofBaseline, ofCandidate := readingsOfPair(p)
		fillIn(ofBaseline, ofCandidate, differsInEngine(p))
		fillIn(ofCandidate, ofBaseline, differsInEngine(p))
		for key, a := range ofBaseline {
			if b, shown := ofCandidate[key]; shown && document.Number(a+b).Known() {
				paired[key] = append(paired[key], tally.Figures{A: a, B: b})
			}
		}
	}
	maps.DeleteFunc(paired, func(_ counterKey, pairs []tally.Figures) bool { return len(pairs) < len(c.Pairs) })
	return paired
}

// fillIn gives a launch the figures that only the other one has, where their absence says what they are. A counter that
// stood still is not recorded, and a replica that the arm does not have is no slower than its peers.
func fillIn(own, other readings, differsInEngine bool) {
	wasScraped := !differsInEngine && slices.ContainsFunc(slices.Collect(maps.Keys(own)), func(key counterKey) bool {
		return !isIndicator(key.name)
	})
	for key := range other {
		_, shown := own[key]
		switch {
		case shown:
		case key.name == metric.TimeAgainstPeers:
			own[key] = 1
		case wasScraped && strings.HasSuffix(key.name, "_total"):
			own[key] = 0
		}
	}
}

// moved lists those that did so beyond chance and by enough to matter, the largest first.
func (c comparison) moved(paired map[counterKey][]tally.Figures) (moved []document.CounterChange) {
	for key, pairs := range paired {
		indicator, _ := metric.FindIndicator(key.name)
		s := shiftOf(pairs, indicator.Least, c.alpha/float64(len(paired)))
		change := document.CounterChange{
			Lane: c.Lane.Name, Candidate: c.candidate, Name: key.name, Process: key.process,
			Baseline: document.Number(s.baseline), Value: document.Number(s.baseline + s.change),
			Low: document.Number(s.Low), High: document.Number(s.High),
		}
		if s.isClear() && math.Abs(s.change) >= indicator.Least && sizeOf(change) >= leastSize {
			moved = append(moved, change)
		}
	}
	slices.SortFunc(moved, func(a, b document.CounterChange) int {
		return cmp.Or(byImportance(a, b), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Process, b.Process))
	})
	return moved
}
