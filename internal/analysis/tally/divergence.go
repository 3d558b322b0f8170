package tally

import (
	"cmp"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// divergence is what one block shows of a candidate's answers. All its launches had the same prompts.
type divergence struct {
	// Own is between the baseline's two launches, and the others are those of the two pairs.
	Own, First, Second walks
}

// Figures returns the baseline's own figure and the candidate's.
func (d *divergence) Figures(m *metric.Metric) Figures {
	return Figures{A: d.Own.Figure(m), B: (d.First.Figure(m) + d.Second.Figure(m)) / 2}
}

// compareAnswers gives each arm's first run of a block the block's divergence, and lets the tokens go.
func (l *Lane) compareAnswers(runs []*Run) {
	if !l.Divergence {
		return
	}
	if a1, a2 := bothHalves(runs, 0); a1 != nil {
		own := walkRuns(a1, a2)
		a1.Divergence = &divergence{Own: own, First: own, Second: own}
		for _, arm := range l.Collector.Candidates() {
			if b1, b2 := bothHalves(runs, arm); b1 != nil && arm > 0 {
				b1.Divergence = &divergence{Own: own, First: walkRuns(a1, b1), Second: walkRuns(a2, b2)}
			}
		}
	}
	for _, run := range runs {
		run.tokens = nil
	}
}

// DivergenceTotals adds up the baseline's own walks, and the candidate's against it.
func (c Comparison) DivergenceTotals() (own, candidate Walk) {
	for _, run := range c.Runs {
		if d := run.Divergence; d != nil {
			own.Add(d.Own.Walk)
			candidate.Add(d.First.Walk)
			candidate.Add(d.Second.Walk)
		}
	}
	return own, candidate
}

// PromptWalks holds all the walks of one prompt.
type PromptWalks struct{ Own, Candidate Walk }

// WalksByPrompt merges the walks of a prompt that recurs, since at temperature 0 it is no new evidence.
func WalksByPrompt(runs []*Run) []PromptWalks {
	merged := map[prompt]PromptWalks{}
	for _, run := range runs {
		d := run.Divergence
		if d == nil {
			continue
		}
		for key, first := range d.First.byPrompt {
			sum := merged[key]
			sum.Own.Add(d.Own.byPrompt[key])
			sum.Candidate.Add(first)
			sum.Candidate.Add(d.Second.byPrompt[key])
			merged[key] = sum
		}
	}
	// In a fixed order, so that sums come out the same to the last digit.
	inOrder := func(a, b prompt) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.request, b.request)) }
	var all []PromptWalks
	for _, key := range slices.SortedFunc(maps.Keys(merged), inOrder) {
		if merged[key].Candidate.Compared > 0 {
			all = append(all, merged[key])
		}
	}
	return all
}

// bothHalves returns an arm's two runs among those of a block, or nil. A study's batch launches each arm once, and
// that run stands for both.
func bothHalves(runs []*Run, arm uint32) (first, second *Run) {
	ofArm := slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return r.Launch.Arm != arm })
	if len(ofArm) == 0 {
		return nil, nil
	}
	inSecondHalf := func(launch *pb.Incarnation) bool { return launch.Half == 1 }
	if len(ofArm) == 1 && slices.ContainsFunc(ofArm[0].Launch.Block.Incarnations, inSecondHalf) {
		return nil, nil
	}
	return ofArm[0], ofArm[len(ofArm)-1]
}
