package document

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// Number is NaN in memory where it is null in JSON.
type Number float64

// Null is what cannot be known.
var Null = Number(math.NaN())

// Known reports whether the number is not null.
func (n Number) Known() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(source []byte) error {
	if string(source) == "null" {
		*n = Null
		return nil
	}
	value, err := strconv.ParseFloat(string(source), 64)
	*n = Number(value)
	return err
}

// Optional converts a field that may be unset.
func Optional[N float64 | int64 | uint32](value *N) Number {
	if value == nil {
		return Null
	}
	return Number(*value)
}

// Summary describes the samples of a metric. With none, all but Count are null.
type Summary struct {
	Count  int    `json:"count"`
	Mean   Number `json:"mean"`
	Min    Number `json:"min"`
	Median Number `json:"median"`
	// P10 is nil in a summary that was stored without it.
	P10    *Number `json:"p10"`
	P90    Number  `json:"p90"`
	P95    Number  `json:"p95"`
	P99    Number  `json:"p99"`
	Max    Number  `json:"max"`
	Stddev Number  `json:"stddev"`
	// Pooled is set for rates, and Passed for shares.
	Pooled *Number `json:"pooled,omitempty"`
	Passed *int    `json:"passed,omitempty"`
}

// Metrics holds summaries by the metric's name.
type Metrics map[string]Summary

// Summarize describes values, none of which may be NaN.
func Summarize(values []float64) Summary { return SummaryOf(stats.Describe(values)) }

// SummaryOf puts a description in the document's form.
func SummaryOf(d stats.Description) Summary {
	return Summary{
		Count: d.Count, Mean: Number(d.Mean), Stddev: Number(d.Stddev), Min: Number(d.Min), Median: Number(d.Median),
		P10: new(Number(d.P10)), P90: Number(d.P90), P95: Number(d.P95), P99: Number(d.P99), Max: Number(d.Max),
	}
}

// Stat returns one statistic by its name in a plan.
func (s Summary) Stat(stat string) Number {
	switch {
	case s.Count == 0:
		return Null
	case stat == metric.Pooled:
		return Optional((*float64)(s.Pooled))
	case stat == "p10":
		return Optional((*float64)(s.P10))
	}
	return map[string]Number{
		metric.Mean: s.Mean, metric.Median: s.Median, "p90": s.P90, "p95": s.P95, "p99": s.P99,
	}[stat]
}
