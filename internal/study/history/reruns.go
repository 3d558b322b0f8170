package history

import (
	"errors"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrRerun is why a confirmation is not run again.
var ErrRerun = errors.New("it tested a history's suspects; history --confirm tests those that are still open")

// OmitStaleReruns leaves out each rerun of a plan that later experiments have moved on from. Last month's commit would
// otherwise stand as the newest point, and could pass for a step or hide one. The entries are oldest first.
func OmitStaleReruns(entries []Entry) {
	seen := map[string]bool{}
	newest := ""
	for i, entry := range entries {
		hash := entry.Experiment.PlanSha256
		if entry.Experiment.RerunOf != "" && seen[hash] && hash != newest {
			entries[i].Summary = &pb.Summary{Omission: "it is a rerun of an older version of the plan"}
			continue
		}
		seen[hash] = true
		newest = hash
	}
}
