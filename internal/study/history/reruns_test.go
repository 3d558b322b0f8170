package history

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestARerunOfAnOlderPlanIsLeftOut(t *testing.T) {
	// A letter is a version of the plan, and a star marks a rerun.
	for runs, want := range map[string]string{
		"a b a*":    "a b -",
		"a b b*":    "a b b*",
		"a b c*":    "a b c*",
		"a b a":     "a b a",
		"a b a* b*": "a b - b*",
		"a b a a*":  "a b a a*",
	} {
		kept := strings.Fields(runs)
		var entries []Entry
		for _, run := range kept {
			entries = append(entries, Entry{Experiment: &pb.Experiment{PlanSha256: run[:1], RerunOf: run[1:]}})
		}
		OmitStaleReruns(entries)
		for i, entry := range entries {
			if entry.Summary.GetOmission() != "" {
				kept[i] = "-"
			}
		}
		Equal(t, runs, strings.Join(kept, " "), want)
	}
}
