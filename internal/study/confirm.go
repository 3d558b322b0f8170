package study

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	confirmationBlocks = 4
	// The letters of a confirmation's arms.
	baselineLetter, candidateLetter = "A", "B"
)

func confirmationOf(baseline, candidate string) *pb.Selection {
	return &pb.Selection{Arms: choose(baseline, candidate), MinRepeats: confirmationBlocks}
}

// FreshSeed gives the next step requests that no earlier one has seen.
func (s State) FreshSeed() *uint64 {
	return new(rand.New(rand.NewPCG(^s.Study.Seed, uint64(len(s.Steps)))).Uint64N(1 << 32))
}

func (t *tuning) confirm(c *candidate) *pb.StudyStep {
	selection := confirmationOf(t.baseline.Name, c.Name)
	selection.Seed = t.FreshSeed()
	return &pb.StudyStep{Purpose: confirmationStep, Title: "confirming " + c.Name, Selection: selection}
}

func (t *tuning) candidateOf(confirmation Step) *candidate {
	return t.byName[confirmation.Selection.Arms[1].Arm]
}

// addConfirmation removes an arm that broke. One that merely disappoints stays, and ends the search: trying the next
// until one is confirmed would void the confirmation's error rate.
func (t *tuning) addConfirmation(step Step) {
	t.confirming = true
	if !step.Finished() {
		return
	}
	c := t.candidateOf(step)
	c.lastStep = step.Experiment
	for _, launch := range step.Analysis.Provenance.Incarnations {
		if launch.Arm == candidateLetter && !launch.Discarded {
			c.launches++
		}
	}
	if fault, invalid := step.Analysis.CauseOfInvalid(); invalid {
		switch fault.Arm {
		case candidateLetter:
			c.removal = cmp.Or(c.removal, &fault)
		case baselineLetter:
			t.setFatal(fault, t.baseline.Name, step.Experiment)
		default:
			t.setFatal(fault, "", step.Experiment)
		}
	}
	c.removal = cmp.Or(c.removal, c.missedGateIn(step.Analysis), faultIn(step.Analysis))
}

// faultIn finds what a single launch had too few requests to show, such as that the candidate loses some.
func faultIn(confirmation *document.Document) *document.Finding {
	for _, f := range confirmation.Findings {
		if f.Arm == candidateLetter && f.Detail.Question != "" && judge.Disqualifies(f) {
			return &f
		}
	}
	return nil
}

func (c *candidate) missedGateIn(confirmation *document.Document) *document.Finding {
	for _, gate := range confirmation.Gates {
		if gate.Verdict == document.Regress && !gate.MaxRegression.Known() && gate.Severity == "" {
			message := gate.Stat + " " + gate.Metric + " of " + c.Name + " misses its gate in the confirmation"
			return &document.Finding{Code: finding.GateRegressed, Lane: gate.Lane, Message: message}
		}
	}
	return nil
}

// lastConfirmation returns the one that gives the study its answer, if there is one.
func (t *tuning) lastConfirmation() *Step {
	if !t.confirming {
		return nil
	}
	last := &t.Steps[len(t.Steps)-1]
	if t.candidateOf(*last).removal != nil {
		return nil
	}
	return last
}

// judge names a winner only if the confirmation recommends it, as any experiment would have to.
func (t *tuning) judge(confirmation *Step, d *document.Study) {
	d.Confirmation = confirmation.Analysis
	d.Findings = slices.Concat(findingsOf(d.Confirmation), d.Findings)
	change := objectiveChange(d.Confirmation, d.Objective)
	gain := change.Percent
	if t.better() == metric.Lower {
		gain = -gain
	}
	if !d.Confirmation.RecommendCandidate || !(gain > 0) {
		conclude(d, document.Inconclusive, "no gain")
		return
	}
	arm := t.candidateOf(*confirmation).Arm
	d.Winner = &document.Winner{
		Name: arm.Name, Vars: varsOf(arm), Gain: gain, Change: &change,
		Commands: commandsOf(arm), URL: arm.Url, Request: []byte(arm.RequestJson), Headers: arm.Headers,
		Roles: document.RolesOf(arm),
	}
	conclude(d, document.Pass, "gain")
}

// objectiveChange is (B − A) / A for the geometric mean of the lanes' primary metrics, in which one that is better in
// the other direction than the first is inverted. Its bounds are the geometric means of theirs, which holds however
// much of their noise the lanes share.
func objectiveChange(confirmation *document.Document, objective []document.Objective) document.Interval {
	var centres, lows, highs []float64
	first := confirmation.Lanes[objective[0].Lane].Effects[0]
	for _, part := range objective {
		effect := confirmation.Lanes[part.Lane].Effects[0]
		centre := logRatio(effect, effect.Estimate)
		low, high := logRatio(effect, effect.Low), logRatio(effect, effect.High)
		if effect.Better != first.Better {
			centre, low, high = -centre, -high, -low
		}
		centres = append(centres, centre)
		lows = append(lows, low)
		highs = append(highs, high)
	}
	percentOf := func(logs []float64) document.Number { return document.Number(100 * math.Expm1(stats.Mean(logs))) }
	return document.Interval{
		Percent: percentOf(centres), Estimate: percentOf(centres), Low: percentOf(lows), High: percentOf(highs),
		Unit: document.UnitPercent,
	}
}

// logRatio is ln(B / A) for a change in an effect's unit.
func logRatio(effect *document.Effect, change document.Number) float64 {
	switch effect.Unit {
	case document.UnitPercent:
		change /= 100
	case document.UnitPoints:
		change /= 100 * effect.Baseline
	default:
		change /= effect.Baseline
	}
	return math.Log1p(max(-1, float64(change)))
}
