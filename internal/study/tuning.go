package study

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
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
	baseline *pb.Arm
	entrants []*entrant
	byName   map[string]*entrant
	launches []heatLaunch
	// round is the latest that has begun.
	round      int
	confirming bool
	// fatal is a fault of the baseline or of the workload, after which nothing can be compared.
	fatal *document.Finding
}

// entrant is a candidate in the search.
type entrant struct {
	*pb.Arm
	launches int
	// round is the last that it was entered in, and measuredIn the last that gave it a figure.
	round, measuredIn int
	// compared is set once it has had a figure beside another candidate's.
	compared bool
	// score is its merit, apart from the levels of its heats. It is NaN without a figure.
	score   float64
	misses  map[judge.Limit][]float64
	removal *document.Finding
	// lastStep is the experiment that last launched it.
	lastStep string
}

// heatLaunch is a launch that gave a figure.
type heatLaunch struct {
	*entrant
	heat, inRound int
	merit         float64
}

func newTuning(s State) *tuning {
	t := &tuning{State: s, baseline: s.Survey.Arms[0], byName: map[string]*entrant{}}
	for _, arm := range s.Survey.Arms[1:] {
		e := &entrant{Arm: arm, score: math.NaN(), misses: map[judge.Limit][]float64{}}
		t.entrants = append(t.entrants, e)
		t.byName[arm.Name] = e
	}
	for i, step := range s.Steps {
		if step.Purpose == heatStep {
			t.addHeat(i, step)
		} else {
			t.addConfirmation(step)
		}
	}
	for _, e := range t.entrants {
		e.removal = cmp.Or(e.removal, e.missedGate())
	}
	t.score()
	return t
}

func (t *tuning) addHeat(heat int, step Step) {
	t.round = int(step.Round)
	for _, choice := range step.Selection.Arms {
		if e := t.byName[choice.Arm]; e != nil {
			e.round = t.round
		}
	}
	first := len(t.launches)
	anyFault := false
	for _, screening := range step.Screenings {
		t.addScreening(heat, screening)
		anyFault = anyFault || screening.Fault != nil
	}
	for _, launch := range t.launches[first:] {
		launch.compared = launch.compared || len(t.launches) > first+1
	}
	if step.Screenings != nil && len(step.Analysis.Failures) > 0 && !anyFault {
		t.setFatal(findingsOf(step.Analysis)[0], "")
	}
}

func (t *tuning) addScreening(heat int, screening judge.Screening) {
	e := t.byName[screening.Arm]
	if e == nil {
		if screening.Fault != nil {
			t.setFatal(*screening.Fault, t.baseline.Name)
		}
		return
	}
	if screening.Launched {
		e.launches++
		e.lastStep = t.Steps[heat].Experiment
	}
	e.removal = cmp.Or(e.removal, screening.Fault)
	if math.IsNaN(screening.Score) {
		return
	}
	e.measuredIn = t.round
	for gate, miss := range screening.Misses {
		e.misses[gate] = append(e.misses[gate], miss)
	}
	t.launches = append(t.launches, heatLaunch{entrant: e, heat: heat, inRound: t.round, merit: screening.Score})
}

func (t *tuning) setFatal(fault document.Finding, arm string) {
	fault.Arm = arm
	fault.Effect = finding.Invalid
	if arm != "" {
		fault.Message = fmt.Sprintf("the baseline, %s, gives nothing to compare with: %s", arm, fault.Message)
	}
	t.fatal = cmp.Or(t.fatal, &fault)
}

func (e *entrant) missedGate() *document.Finding {
	byText := func(a, b judge.Limit) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, gate := range slices.SortedFunc(maps.Keys(e.misses), byText) {
		misses := e.misses[gate]
		if stats.Mean(misses) > clearMiss/math.Sqrt(float64(len(misses))) {
			message := fmt.Sprintf("%s %s of %s clearly misses its gate, in %s",
				gate.Stat, gate.Metric, e.Name, text.Count(len(misses), "launch"))
			return &document.Finding{
				Code: finding.GateRegressed, Lane: gate.Lane, Message: message,
				Detail: document.Detail{Metric: gate.Metric},
			}
		}
	}
	return nil
}

// score fits merit = arm + heat, so that a slow host or a busy minute counts against no arm.
func (t *tuning) score() {
	var observations []stats.Observation[term]
	for _, launch := range t.launches {
		terms := []term{{arm: launch.entrant}, {heat: launch.heat + 1}}
		observations = append(observations, stats.Observation[term]{Terms: terms, Value: launch.merit})
	}
	for fitted, size := range stats.FitTerms(observations) {
		if fitted.arm != nil {
			fitted.arm.score = size
		}
	}
}

// term is something that adds to a launch's merit: an arm, a heat from 1, or a value of a variable.
type term struct {
	arm             *entrant
	heat            int
	variable, value string
}

// ranking puts the arms that went further first, since they won their places with more launches.
func (t *tuning) ranking() []*entrant {
	removed := func(e *entrant) int {
		if e.removal != nil {
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(t.entrants), func(a, b *entrant) int {
		return cmp.Or(removed(a)-removed(b), b.round-a.round, cmp.Compare(b.score, a.score))
	})
}

// standing ranks the arms that have not been removed.
func (t *tuning) standing() []*entrant {
	return slices.DeleteFunc(t.ranking(), func(e *entrant) bool { return e.removal != nil })
}

// owed lists the arms that have no figure from the round that they are in.
func (t *tuning) owed() []*entrant {
	isSettled := func(e *entrant) bool { return e.round < t.round || e.measuredIn == t.round }
	return slices.DeleteFunc(t.standing(), isSettled)
}
