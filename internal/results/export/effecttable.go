package export

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

type effect struct {
	*document.Effect
	analysis *document.Document
	lane     string
	// origin is the candidate's.
	origin       *origin
	baselineName string
}

// EffectTable has a row for each lane, candidate, metric and statistic.
func EffectTable(experiments ...Experiment) Table {
	columns := slices.Concat(effectColumns(), originColumns(experiments, func(e *effect) *origin { return e.origin }))
	rows := func(yield func(*effect, error) bool) {
		for _, e := range experiments {
			d, err := e.Analysis()
			if err != nil {
				yield(nil, fmt.Errorf("experiment %s: %w", e.Snapshot.Experiment.Id, err))
				return
			}
			for _, row := range effectsOf(d, e.origins()) {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
	return table[effect]{columns: columns, rows: rows}
}

func effectsOf(d *document.Document, origins []*origin) (rows []*effect) {
	byLetter := map[string]*origin{}
	for arm, o := range origins {
		byLetter[experiment.Letter(uint32(arm))] = o
	}
	for _, lane := range d.LaneOrder {
		for _, e := range d.Lanes[lane].Effects {
			rows = append(rows, &effect{
				Effect: e, analysis: d, lane: lane, origin: byLetter[e.Candidate], baselineName: origins[0].armName,
			})
		}
	}
	return rows
}

func effectColumns() []column[effect] {
	return []column[effect]{
		words("lane", func(e *effect) string { return e.lane }),
		words("baseline_name", func(e *effect) string { return e.baselineName }),
		words("candidate", func(e *effect) string { return e.Candidate }),
		words("candidate_name", func(e *effect) string { return e.origin.armName }),
		words("metric", func(e *effect) string { return e.Metric }),
		words("stat", func(e *effect) string { return e.Stat }),
		flag("primary", func(e *effect) bool { return e.Metric == e.analysis.Lanes[e.lane].PrimaryMetric }),
		words("better", func(e *effect) string { return e.Better }),
		number("baseline_value", func(e *effect) document.Number { return e.Baseline }),
		number("candidate_value", func(e *effect) document.Number { return e.Value }),
		words("value_unit", valueUnit),
		number("percent", func(e *effect) document.Number { return e.Percent }),
		number("estimate", func(e *effect) document.Number { return e.Estimate }),
		number("low", func(e *effect) document.Number { return e.Low }),
		number("high", func(e *effect) document.Number { return e.High }),
		words("unit", func(e *effect) string { return e.Unit }),
		number("level", func(e *effect) float64 { return e.Level }),
		count("pairs", func(e *effect) int { return e.Pairs }),
		words("change", func(e *effect) string { return e.Change }),
		words("doubt", doubt),
		flag("valid", func(e *effect) bool { return e.analysis.Lanes[e.lane].Valid }),
		flag("performance_eligible", func(e *effect) bool { return e.analysis.PerformanceEligible }),
		words("candidate_verdict", func(e *effect) string {
			return string(e.analysis.Candidates[e.Candidate].Verdict)
		}),
		flag("recommended", func(e *effect) bool { return slices.Contains(e.analysis.Recommended, e.Candidate) }),
	}
}

func valueUnit(e *effect) string {
	if m := metric.Find(e.Metric); m != nil {
		return m.Unit
	}
	return ""
}

func doubt(e *effect) string {
	if e.Doubt == nil {
		return ""
	}
	return e.Doubt.Message
}
