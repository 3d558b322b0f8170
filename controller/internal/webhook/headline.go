package webhook

import (
	"log/slog"

	"github.com/orchestrator/orchestrator/internal/results/report"
)

// Headline words a result for an event. A bug in the wording costs the event its headline, and no verdict.
func Headline(result report.Report, log *slog.Logger) string {
	defer func() {
		if cause := recover(); cause != nil {
			log.Warn("wording a result panicked", "cause", cause)
		}
	}()
	return result.Headline()
}
