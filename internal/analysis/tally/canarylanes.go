package tally

import (
	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Each kind of the canary's questions is tallied as a lane, so that its answers are paired and compared as any others.

func (c *Collector) addCanaryLanes() {
	for _, kind := range canary.Kinds {
		spec := &pb.Lane{
			Name: kind.Lane(), PrimaryMetric: metric.PassRate.Name, Divergence: kind == canary.Open,
			Phases: []*pb.Phase{{Kind: pb.PhaseKind_PHASE_KIND_MEASURED}},
		}
		lane := c.newLane(spec)
		lane.CanaryKind = kind
		lane.Metrics = nil
		c.Canary = append(c.Canary, lane)
	}
}

func (c *Collector) keepCanary(block *pb.Block, launches map[string]*Launch) {
	for _, lane := range c.Canary {
		var runs []*Run
		for _, spec := range block.Incarnations {
			if l := launches[spec.Name]; l.canary != nil {
				runs = append(runs, lane.canaryRun(l))
			}
		}
		lane.Runs = append(lane.Runs, runs...)
		lane.pairUp(runs)
		lane.compareAnswers(runs)
	}
	for _, l := range launches {
		l.canary = nil
	}
}

func (l *Lane) canaryRun(of *Launch) *Run {
	run := newLaneRun(l, of)
	for _, row := range of.canary.Rows {
		if row.Category != string(l.CanaryKind) {
			continue
		}
		if row.Passed != nil && !*row.Passed && run.FirstWrong == nil {
			run.FirstWrong = &wrongAnswer{Question: row.CaseId, Reply: text.Clip(string(row.Answer)+row.Error, 80)}
		}
		id := l.caseID(CaseKey{ID: row.CaseId}, "")
		run.Rows = append(run.Rows, factsOf(id, metric.NewRequest(row, nil)))
		run.tokens = append(run.tokens, row.Tokens)
	}
	if !l.Divergence {
		run.tokens = nil
	}
	return run
}

// wrongAnswer is a checked question of the canary, with the start of the reply or else the error.
type wrongAnswer struct{ Question, Reply string }

// ScoresByPrompt gives each distinct question's share of right answers in both arms. One that the baseline refused, or
// that either arm could not be scored on, is left out.
func (c Comparison) ScoresByPrompt() (scores []Figures) {
	sums := make([]Figures, len(c.Lane.Cases))
	counts := make([]float64, len(c.Lane.Cases))
	for _, p := range c.Pairs {
		for _, rows := range p.Both {
			a, b := &p.A.Rows[rows.A], &p.B.Rows[rows.B]
			if !a.Ok || !a.checked || !b.checked {
				continue
			}
			counts[a.ID]++
			sums[a.ID].A += oneIf(a.right)
			sums[a.ID].B += oneIf(b.right)
		}
	}
	for id, count := range counts {
		if count > 0 {
			scores = append(scores, Figures{A: sums[id].A / count, B: sums[id].B / count})
		}
	}
	return scores
}
