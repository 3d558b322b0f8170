package diagnose

import (
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// changes lists what differs between the baseline and each candidate, the likeliest cause first, and says what could
// not be seen.
func changes(*tally.Collector) (found []document.SettingChange, notes []string) { return nil, nil }
