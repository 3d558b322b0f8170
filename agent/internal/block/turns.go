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

// seat is one launch's place among those that take turns.
type seat struct {
	wanted step
	left   bool
	resume chan struct{}
	paused chan struct{}
}

// await ends the present turn, and returns when the step's has come.
func (s *seat) await(next step) {
	s.wanted = next
	s.paused <- struct{}{}
	<-s.resume
}

// takeTurns runs the players, one at a time, until all have returned. So they need no lock on what they share.
func takeTurns(players []func(*seat)) {
	var seats []*seat
	for _, play := range players {
		s := &seat{wanted: step{stage: stageLaunch}, resume: make(chan struct{}), paused: make(chan struct{}, 1)}
		seats = append(seats, s)
		go func() {
			<-s.resume
			play(s)
			s.left = true
			s.paused <- struct{}{}
		}()
	}
	for len(seats) > 0 {
		playRound(earliest(seats))
		seats = slices.DeleteFunc(seats, func(s *seat) bool { return s.left })
	}
}

func earliest(seats []*seat) []*seat {
	first := slices.MinFunc(seats, func(a, b *seat) int { return compareSteps(a.wanted, b.wanted) }).wanted
	return slices.DeleteFunc(slices.Clone(seats), func(s *seat) bool { return compareSteps(s.wanted, first) > 0 })
}

func playRound(seats []*seat) {
	due := seats[0].wanted
	if due.stage == stageLoadAtOnce {
		for _, s := range seats {
			s.resume <- struct{}{}
		}
		for _, s := range seats {
			<-s.paused
		}
		return
	}
	for _, at := range experiment.TurnOrder(len(seats), due.round) {
		seats[at].resume <- struct{}{}
		<-seats[at].paused
	}
}
