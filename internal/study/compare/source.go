package compare

import (
	"cmp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Source is one arm of an experiment, or one result file.
type Source struct {
	Name string
	// Identities name what it holds. One that two sources share stands for the same launches, whatever their names.
	Identities []string
	Setup      Setup
	Lanes      []Lane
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

// The keys of the program that wrote a result file, and of its name for the endpoint.
const (
	Client  = "client"
	Backend = "backend"
)

// Unrecorded is the value in a lane's definition that is like any other.
const Unrecorded = "unrecorded"

// Add notes a value, unless it is empty.
func (s Setup) Add(key, value string) {
	if at, found := slices.BinarySearch(s[key], value); !found && value != "" {
		s[key] = slices.Insert(s[key], at, value)
	}
}

// Lane is launches of a source under one load. A source may have several of one name.
type Lane struct {
	Name, PrimaryMetric string
	// LoadName is what other clients call the lane, where a result file gives it a name of its own.
	LoadName string
	// Definition holds all that must be equal for two lanes to be alike.
	Definition map[string]string
	// Client is the program that wrote a result file, and empty for an experiment. A file says little of its requests,
	// so their mean lengths must show two lanes to be unlike.
	Client string
	// Searches is set where each launch found its own load.
	Searches bool
	Launches []Launch
	// Doubts holds the confounder of each metric's mean.
	Doubts map[string]*document.Doubt
}

// Launch is the figures of one launch in one lane.
type Launch struct {
	Name           string
	Requests, Lost int
	// OnlyCompleted is set where a file counts no failures, so that Requests are those that completed.
	OnlyCompleted bool
	Figures       map[Figure]float64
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

func (s Source) isFile() bool { return len(s.Lanes) > 0 && s.Lanes[0].Client != "" }

func (l Lane) setting(key string) string { return cmp.Or(l.Definition[key], "nothing") }
