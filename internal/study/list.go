package study

import (
	"cmp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ShownVerdict tells of the subject, where the stored verdict tells of the search: a bisection passes when it has found
// a regression.
func ShownVerdict(s *pb.Study) string {
	if s.Kind == Bisect && s.Verdict == string(document.Pass) {
		return string(document.Regress)
	}
	return s.Verdict
}

// ListedWith returns a list in which each study stands in the place of its steps, in the form of an experiment.
// The newest come first.
func ListedWith(experiments []*pb.Experiment, studies []*pb.Study) []*pb.Experiment {
	var all []*pb.Experiment
	listed := map[string]bool{}
	for _, s := range studies {
		listed[s.Id] = true
		row := &pb.Experiment{
			Id: s.Id, StudyKind: s.Kind, Name: s.Name, State: s.State, Reason: s.Reason, Verdict: s.Verdict,
			SubmittedUnixUs: s.SubmittedUnixUs, EndedUnixUs: s.EndedUnixUs, Submitter: s.Submitter,
			Local: s.LocalDir != "", LocalDir: s.LocalDir,
			PlainState: s.PlainState, StudyOutcome: s.Outcome, Priority: s.Priority, RerunOf: s.RerunOf,
		}
		experiment.SpellTimes(row)
		all = append(all, row)
	}
	for _, e := range experiments {
		if !listed[e.Study] {
			all = append(all, e)
		}
	}
	slices.SortStableFunc(all, func(a, b *pb.Experiment) int {
		return cmp.Compare(b.SubmittedUnixUs, a.SubmittedUnixUs)
	})
	return all
}
