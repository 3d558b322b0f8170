package compare

import (
	"cmp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Source is one arm of an experiment, or one result file.
type Source struct {
	Name string
	// Identity is the same for two sources that hold the same launches, whatever their names.
	Identity string
	// Client is what sent the requests and timed them.
	Client string
	Setup  Setup
	Lanes  []Lane
	// Findings are what was held against it when it ran.
	Findings []document.Finding
}

// Setup holds the distinct values of each thing that is known of the servers and their hosts.
type Setup map[string][]string

// The keys of a Setup that should have one value on a side.
const (
	Model   = "model"
	Engine  = "engine"
	Command = "command"
	GPU     = "gpu"
	Driver  = "driver"
	Label   = "label"
)

// Date is the key of the days on which the launches ran.
const Date = "date"

// Add notes a value, unless it is empty.
func (s Setup) Add(key, value string) {
	if at, found := slices.BinarySearch(s[key], value); !found && value != "" {
		s[key] = slices.Insert(s[key], at, value)
	}
}

// Lane is the launches of a source under one load.
type Lane struct {
	Name, PrimaryMetric string
	// Definition holds all that must be equal for two lanes to be alike.
	Definition map[string]string
	// LengthsUnrecorded is set where the definition says nothing of the requests, so that only their mean lengths can
	// show two lanes to be unlike.
	LengthsUnrecorded bool
	// Searches is set where each launch found its own load.
	Searches bool
	Launches []Launch
	// Doubts holds what flatters each metric's mean.
	Doubts map[string]*document.Doubt
}

// Launch is the figures of one launch in one lane.
type Launch struct {
	Name           string
	Requests, Lost int
	Figures        map[Figure]float64
	// Cases counts those behind each share.
	Cases map[Figure]int
}

// Figure names a statistic of a metric.
type Figure struct{ Metric, Stat string }

// MeanOf names a metric's mean.
func MeanOf(m *metric.Metric) Figure { return Figure{Metric: m.Name, Stat: metric.Mean} }

func (l Launch) figure(f Figure) float64 {
	if value, known := l.Figures[f]; known && document.Number(value).Known() {
		return value
	}
	return metric.Null
}

func (l Lane) setting(key string) string { return cmp.Or(l.Definition[key], "nothing") }
