package report

import "github.com/orchestrator/orchestrator/internal/results/page"

// kernelSentence names the operation that explains most of a candidate's change, if the traces show one.
func (r result) kernelSentence(string) string { return "" }

// kernelTables compares the profiler's traces.
func (r result) kernelTables() []*page.Table { return nil }
