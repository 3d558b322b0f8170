package report

import (
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// changedSentence names the first of one candidate's changes, as in "Changed: max_num_seqs 16 → 2."
func changedSentence([]document.SettingChange) string { return "" }

// changeTable lists them all.
func (r result) changeTable() *page.Table { return &page.Table{} }
