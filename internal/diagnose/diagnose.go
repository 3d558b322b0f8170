// Package diagnose says why the arms differ. It reads what the analysis has tallied, does no I/O, and never changes a
// verdict.
package diagnose

import (
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Of is nil for an experiment with nothing to compare.
func Of(c *tally.Collector) *document.Diagnosis {
	if len(c.Schedule.Arms) < 2 || c.Blocks == 0 {
		return nil
	}
	return &document.Diagnosis{Changes: []document.RunChange{}}
}
