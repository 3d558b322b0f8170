package block

import (
	"cmp"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
)

// The stages of a launch, in order. Its phases have one each, from stageFirstPhase on.
const (
	stageLaunch = iota
	// stageLoadAtOnce is the one stage in which launches run at the same time.
	stageLoadAtOnce
	stageProbe
	stageFirstPhase

	stageCanary    = math.MaxInt - 2
	stageLastCheck = math.MaxInt - 1
	stageStop      = math.MaxInt
)

// lastPart is the turn that ends a phase whose requests had turns of their own.
const lastPart = math.MaxInt

// step names a turn. No launch takes a later one before all have taken the earlier ones that they want.
type step struct {
	stage, part int
	// round chooses the order of the launches.
	round int
}

func compareSteps(a, b step) int {
	return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.part, b.part))
}

// turnTaker is one launch's place among those that take turns.
type turnTaker struct {
	wanted step
	left   bool
	resume chan struct{}
	paused chan struct{}
}

// await ends the present turn, and returns when the step's has come.
func (t *turnTaker) await(next step) {
	t.wanted = next
	t.paused <- struct{}{}
	<-t.resume
}

// takeTurns calls the functions, and waits for them all. One runs at a time, so they need no lock on what they share.
func takeTurns(runs []func(*turnTaker)) {
	var takers []*turnTaker
	for _, run := range runs {
		t := &turnTaker{wanted: step{stage: stageLaunch}, resume: make(chan struct{}), paused: make(chan struct{}, 1)}
		takers = append(takers, t)
		go func() {
			<-t.resume
			run(t)
			t.left = true
			t.paused <- struct{}{}
		}()
	}
	for len(takers) > 0 {
		runRound(earliest(takers))
		takers = slices.DeleteFunc(takers, func(t *turnTaker) bool { return t.left })
	}
}

func earliest(takers []*turnTaker) []*turnTaker {
	first := slices.MinFunc(takers, func(a, b *turnTaker) int { return compareSteps(a.wanted, b.wanted) }).wanted
	return slices.DeleteFunc(slices.Clone(takers), func(t *turnTaker) bool { return compareSteps(t.wanted, first) > 0 })
}

func runRound(takers []*turnTaker) {
	due := takers[0].wanted
	if due.stage == stageLoadAtOnce {
		for _, t := range takers {
			t.resume <- struct{}{}
		}
		for _, t := range takers {
			<-t.paused
		}
		return
	}
	for _, at := range experiment.TurnOrder(len(takers), due.round) {
		takers[at].resume <- struct{}{}
		<-takers[at].paused
	}
}
