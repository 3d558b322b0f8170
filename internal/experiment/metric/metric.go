// Package metric is the one table of metrics: what each means, which way is better, and how it follows from what was
// observed. A value that cannot be known is NaN here and null in every output, never 0.
package metric

import (
	"math"
	"slices"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Direction is the way in which a metric improves.
type Direction string

// Counts, such as prompt tokens, are neither better nor worse.
const (
	Lower   Direction = "lower"
	Higher  Direction = "higher"
	Neither Direction = "neither"
)

// Scope says what one sample of a metric describes.
type Scope int

// The scopes.
const (
	PerRequest Scope = iota
	PerGap
	PerConversation
	// PerWindow is per round in a lane with rounds, and otherwise per phase.
	PerWindow
	PerPhase
	PerLaunch
	// PerFamily is over all the load levels of one lane of the plan.
	PerFamily
	// PerBlock compares the answers of the launches of a block.
	PerBlock
)

// LengthBias says which change in the length of answers makes a metric seem better.
type LengthBias int

// Longer answers spread the cost of a prompt and shorter ones keep contexts small, so either can favour a token rate.
const (
	Unbiased LengthBias = iota
	ShorterFavours
	EitherFavours
)

// Parts is a set of the parts of a response that a metric times. It says which of a server's habits can bias it.
type Parts uint

// The parts.
const (
	UntilFirstOutput Parts = 1 << iota
	UntilFirstText
	UntilEnd
	// DecodePace is a time over a count of output tokens.
	DecodePace
)

// Metric describes one metric.
type Metric struct {
	Name       string
	Unit       string
	Definition string
	Better     Direction
	Scope      Scope
	// Share is set for the fraction of requests with some property.
	Share bool
	// CanBeZero metrics are compared by difference, not by ratio.
	CanBeZero bool
	NeedsSLO  bool
	Length    LengthBias
	Times     Parts
	// Quality is set for a figure of what the answers say, which less work cannot improve.
	Quality bool
	// Rate metrics can be pooled: a sum of counts over a sum of times.
	Rate bool

	// OfRequest and Seconds, the time that a rate is over, are set for PerRequest.
	OfRequest func(Request) float64
	Seconds   func(Request) float64
	// OfWindow is set for PerWindow and PerPhase.
	OfWindow func(*Window) float64
	// OfThroughput is set in place of OfWindow for a metric that restates a throughput by the arm's key ArmKey.
	OfThroughput func(tokensPerSecond float64, arm *pb.Arm) float64
	ArmKey       string
	restates     *Metric
}

// Request is a row with the objective that applies to it.
type Request struct {
	*pb.Row
	SLO *pb.Slo
	// outputUs is zero until NewRequest has worked it out.
	outputUs uint64
}

// Window totals the completed requests of a phase or round.
type Window struct {
	Seconds, Requests, WithinSLO                 float64
	PromptTokens, CompletionTokens, CachedTokens float64
	DraftTokens, AcceptedTokens                  float64
	// ReusableTokens is of AskedPromptTokens, as the workload counts both.
	AskedPromptTokens, ReusableTokens float64
	Joules                            float64
	// Roles holds the changes in the server's counters.
	Roles map[string]float64
}

// DivergenceRequests is the least that the interval of kl needs, and that a divergence lane sends by default.
const DivergenceRequests = 48

// The statistics that a gate can judge.
const (
	Mean   = "mean"
	Median = "median"
	Pooled = "pooled"
)

// Stats lists the statistics.
var Stats = []string{Mean, Median, "p10", "p90", "p95", "p99", Pooled}

// Percentiles gives the rank of each percentile statistic.
var Percentiles = map[string]float64{"p10": 10, "p90": 90, "p95": 95, "p99": 99}

// ScorePrefix starts the name of a score that a workload gives, and ImportedPrefix a field from another tool's file.
const (
	ScorePrefix    = "score."
	ImportedPrefix = "imported."
)

// Null is the value of what cannot be known.
var Null = math.NaN()

// Names lists the built-in metrics.
func Names() []string {
	names := make([]string, len(All))
	for i, m := range All {
		names[i] = m.Name
	}
	return names
}

// Find returns the named metric, or nil.
func Find(name string) *Metric {
	if i := slices.IndexFunc(All, func(m *Metric) bool { return m.Name == name }); i >= 0 {
		return All[i]
	}
	if score, ok := strings.CutPrefix(name, ScorePrefix); ok && score != "" {
		return &Metric{
			Name: name, Definition: "A score that the workload gave.", Better: Higher,
			CanBeZero: true, Quality: true,
			OfRequest: func(r Request) float64 { return lookup(r.GetScores(), score) },
		}
	}
	if field, ok := strings.CutPrefix(name, ImportedPrefix); ok && field != "" {
		return &Metric{
			Name: name, Definition: "A field of the imported rows, taken to be a cost.", Better: Lower,
			OfRequest: func(Request) float64 { return Null },
		}
	}
	return nil
}

// Of derives a PerRequest metric. A failed request has no figures, but it does miss its objective.
func (m *Metric) Of(r Request) float64 {
	if !r.GetOk() && m != Attainment {
		return Null
	}
	if len(r.Imported) > 0 {
		if value, ok := r.Imported[m.Name]; ok {
			return value
		}
	}
	return m.OfRequest(r)
}

// ComparesAtCapacity reports whether the metric can be judged in a lane that searches. Each launch ends at a load of
// its own there, so a better server may well show the longer times.
func (m *Metric) ComparesAtCapacity() bool {
	return m.Quality || m.Scope == PerFamily || m.Scope == PerWindow || m.Scope == PerLaunch || m.Unit == "J"
}

func lookup(values map[string]float64, name string) float64 {
	if value, ok := values[name]; ok {
		return value
	}
	return Null
}
