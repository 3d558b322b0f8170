package study

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// clearMiss is by how much one launch must miss an absolute gate to remove its arm: 2.5 deviations of a noisy host's
// 8%. The mean of k launches needs 1/√k of that.
const clearMiss = 0.2

// tuning is what the steps so far say of each arm.
type tuning struct {
	State
	baseline   *pb.Arm
	candidates []*candidate
	byName     map[string]*candidate
	// scores has one for each launch that gave a figure.
	scores []stats.Observation[term]
	// round is the latest that has begun.
	round      int
	confirming bool
	// fatal is a fault of the baseline or of the workload, after which nothing can be compared.
	fatal     *document.Finding
	fatalStep string
}

// candidate is an arm in the search.
type candidate struct {
	*pb.Arm
	launches int
	// round is the last that it was entered in, and measuredIn the last that gave it a figure.
	round, measuredIn int
	// score is the logarithm of the factor by which it is better than the baseline. It is NaN until it is linked.
	score   float64
	misses  map[judge.Limit][]float64
	removal *document.Finding
	// lastStep is the experiment that last launched it.
	lastStep string
}

// linked reports whether a chain of batches with arms in common leads from the candidate to the baseline.
func (c *candidate) linked() bool { return !math.IsNaN(c.score) }

func newTuning(s State) *tuning {
	// Steps choose arms by name, so all else of an arm is only shown.
	arms := credential.MaskedSchedule(s.Outline).Arms
	t := &tuning{State: s, baseline: arms[0], byName: map[string]*candidate{}}
	for _, arm := range arms[1:] {
		c := &candidate{Arm: arm, score: math.NaN(), misses: map[judge.Limit][]float64{}}
		t.candidates = append(t.candidates, c)
		t.byName[arm.Name] = c
	}
	for i, step := range s.Steps {
		if step.Purpose == confirmationStep {
			t.addConfirmation(step)
		} else {
			t.addBatch(i, step)
		}
	}
	for _, c := range t.candidates {
		c.removal = cmp.Or(c.removal, c.missedGate())
	}
	t.score()
	return t
}

func (t *tuning) addBatch(batch int, step Step) {
	t.round = int(step.Round)
	for _, choice := range step.Selection.Arms {
		if c := t.byName[choice.Arm]; c != nil {
			c.round = t.round
		}
	}
	if !step.Finished() {
		return
	}
	isOfNoArm := func(failure document.Failure) bool { return failure.Arm == "" }
	if at := slices.IndexFunc(step.Analysis.Failures, isOfNoArm); at >= 0 {
		t.setFatal(step.Analysis.Failures[at].Finding(), "", step.Experiment)
		return
	}
	for _, screening := range step.Screenings {
		t.addScreening(batch, screening)
	}
}

func (t *tuning) addScreening(batch int, screening judge.Screening) {
	if !math.IsNaN(screening.Score) {
		terms := []term{{arm: screening.Arm}, {batch: batch + 1}}
		t.scores = append(t.scores, stats.Observation[term]{Terms: terms, Value: screening.Score})
	}
	c := t.byName[screening.Arm]
	if c == nil {
		if screening.Fault != nil {
			t.setFatal(*screening.Fault, t.baseline.Name, t.Steps[batch].Experiment)
		}
		return
	}
	if screening.Launched {
		c.launches++
		c.lastStep = t.Steps[batch].Experiment
	}
	c.removal = cmp.Or(c.removal, screening.Fault)
	if math.IsNaN(screening.Score) {
		return
	}
	c.measuredIn = t.round
	for gate, miss := range screening.Misses {
		c.misses[gate] = append(c.misses[gate], miss)
	}
}

func (t *tuning) setFatal(fault document.Finding, arm, step string) {
	if t.fatal != nil {
		return
	}
	fault.Arm = arm
	fault.Effect = finding.Invalid
	if arm != "" {
		fault.Message = fmt.Sprintf("the baseline, %s, gives nothing to compare with: %s", arm, fault.Message)
	}
	t.fatal = &fault
	t.fatalStep = step
}

func (c *candidate) missedGate() *document.Finding {
	byText := func(a, b judge.Limit) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, gate := range slices.SortedFunc(maps.Keys(c.misses), byText) {
		misses := c.misses[gate]
		if stats.Mean(misses) > clearMiss/math.Sqrt(float64(len(misses))) {
			message := fmt.Sprintf("%s %s of %s clearly misses its gate, in %s",
				gate.Stat, gate.Metric, c.Name, text.Count(len(misses), "launch"))
			return &document.Finding{
				Code: finding.GateRegressed, Lane: gate.Lane, Message: message,
				Detail: document.Detail{Metric: gate.Metric},
			}
		}
	}
	return nil
}

// score fits score = arm + batch, so that a slow host or a busy minute counts against no arm.
func (t *tuning) score() {
	fit := stats.FitTerms(t.scores)
	for _, c := range t.candidates {
		c.score = fit.Difference(term{arm: c.Name}, term{arm: t.baseline.Name})
	}
}

// term is something that adds to a launch's score: an arm, or a batch from 1.
type term struct {
	arm   string
	batch int
}

// ranking puts the arms that went further first, since they won their places with more launches.
func (t *tuning) ranking() []*candidate {
	removed := func(c *candidate) int {
		if c.removal != nil {
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(t.candidates), func(a, b *candidate) int {
		return cmp.Or(removed(a)-removed(b), b.round-a.round, cmp.Compare(b.score, a.score))
	})
}

// standing ranks the arms that have not been removed.
func (t *tuning) standing() []*candidate {
	return slices.DeleteFunc(t.ranking(), func(c *candidate) bool { return c.removal != nil })
}

// owed lists the arms that have no linked figure from the round that they are in.
func (t *tuning) owed() []*candidate {
	isSettled := func(c *candidate) bool { return c.round < t.round || c.measuredIn == t.round && c.linked() }
	return slices.DeleteFunc(t.standing(), isSettled)
}
