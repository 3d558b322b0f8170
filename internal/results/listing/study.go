package listing

import (
	"cmp"
	"fmt"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/page"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func listedName(e *pb.Experiment) string {
	name := e.Name
	if e.StudyKind != "" {
		name += " (" + e.StudyKind + ")"
	}
	if e.RerunOf != "" {
		name += " (rerun of " + e.RerunOf + ")"
	}
	if e.State == experiment.Running && e.Priority != experiment.NormalPriority {
		name += " (" + e.Priority + " priority)"
	}
	if e.StudyOutcome != "" {
		name += ": " + Outcome(e.StudyOutcome)
	}
	return name
}

// outcomeWords has those of a study's stored outcomes that say little on their own.
var outcomeWords = map[string]string{"gain": "winner found", "named": "culprit found", "a range": "narrowed down"}

// Outcome words a finished study's for people.
func Outcome(stored string) string { return cmp.Or(outcomeWords[stored], stored) }

// StudyLine sums up a study's progress.
func StudyLine(s *pb.StudyStatus) string {
	study := s.Study
	line := fmt.Sprintf("%s %s (%s): %s, %d of about %d launches",
		study.Kind, study.Name, study.Id, study.PlainState, s.Launches, study.ExpectedLaunches)
	now := cmp.Or(Outcome(study.Outcome), study.Reason)
	if len(study.Steps) > 0 {
		now = cmp.Or(now, study.Steps[len(study.Steps)-1].Title)
	}
	if now == "" {
		return line
	}
	return line + ": " + now
}

// Steps lists a study's experiments.
func Steps(s *pb.StudyStatus) *page.Table {
	t := page.NewTable("", page.Text("experiment", "step", "state"), page.Figures("launches"), page.Text("note"))
	for i, step := range s.Steps {
		note := step.Experiment.Reason
		for _, a := range step.Attempts {
			if experiment.IsOpen(a) {
				note = a.AgentName + ": " + Activity(a)
			}
		}
		t.Add(step.Experiment.Id, s.Study.Steps[i].Title, step.Experiment.PlainState,
			fmt.Sprint(experiment.LaunchesEnded(step.Attempts)), note)
	}
	return t
}
