// Package diagnose says why the arms of an experiment differ. It does no I/O, and never changes a verdict.
package diagnose

import (
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Of diagnoses all that has been collected. It is nil where there is nothing to compare.
func Of(c *tally.Collector) *document.Diagnosis {
	if len(c.Schedule.Arms) < 2 || c.Blocks == 0 {
		return nil
	}
	d := &document.Diagnosis{Kernels: []document.Kernel{}}
	d.Changes, d.Notes = changes(c)
	return d
}
