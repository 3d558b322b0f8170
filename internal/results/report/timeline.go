package report

import "github.com/orchestrator/orchestrator/internal/results/page"

// timeSection draws the measured phases on a time axis.
func (v view) timeSection() *page.Section { return &page.Section{} }

// timelineTables says in figures how launches changed as they went on, for a terminal.
func (r result) timelineTables() []*page.Table { return nil }
