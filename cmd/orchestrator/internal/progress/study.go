package progress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ShowStudy takes a study's latest status. Where lines cannot be redrawn, it prints one for each launch.
func (d *Display) ShowStudy(s *pb.StudyStatus) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var running []string
	for i, step := range s.Steps {
		for _, a := range step.Attempts {
			lead := fmt.Sprintf("step %d, block %d on %s: ", i+1, a.Key.Block, a.AgentName)
			if experiment.IsOpen(a) {
				running = append(running, "  "+lead+listing.Activity(a))
			} else if a.State == experiment.AttemptLost {
				d.sayOnce(a.Key.String(), "end", lead+"lost: "+a.Reason)
			}
		}
	}
	if d.window != nil {
		d.draw(slices.Concat([]string{listing.StudyLine(s)}, s.Waiting, running))
		return
	}
	d.sayOnce("study", listing.StudyLine(s), listing.StudyLine(s))
	// Steps wait for each other all the time, and a local agent takes a moment to connect.
	if s.Stranded && (s.Study.LocalDir == "" || s.Launches > 0) {
		d.sayOnce("waiting", fmt.Sprint(s.Waiting), strings.Join(s.Waiting, "; "))
	}
}
