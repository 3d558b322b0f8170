package block

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// errOtherEnded stops a launch for what became of another.
var errOtherEnded = errors.New("a launch beside it ended early")

// group is the launches that are up at once: one, or under launch: together those of half a block.
type group struct {
	launches []*launch
	// colocated are those of them whose servers run on this host.
	colocated []*launch
	// sideBySide is set where no two of them share a GPU.
	sideBySide bool
	halted     sync.Once
	// crowded is the first failure that may come of sharing the host, and not of its arm.
	crowded *crowding
}

// runLaunches takes launches from their start to their stop. It returns an error if the attempt cannot go on.
func (a *attempt) runLaunches(ctx context.Context, specs ...*pb.Incarnation) error {
	g := a.newGroup(specs)
	var errs []error
	var runs []func(*turnTaker)
	for _, l := range g.launches {
		own, interrupt := context.WithCancelCause(ctx)
		defer interrupt(nil)
		l.interrupt = interrupt
		runs = append(runs, func(taker *turnTaker) {
			l.turns.taker = taker
			if err := l.run(own); err != nil {
				errs = append(errs, err)
				g.halt(l)
			}
		})
	}
	takeTurns(runs)
	if g.crowded != nil && !a.failed {
		return a.tryAlone(ctx, g.crowded)
	}
	isConsequence := func(err error) bool { return errors.Is(err, errOtherEnded) }
	causes := slices.DeleteFunc(slices.Clone(errs), isConsequence)
	return cmp.Or(append(causes, errs...)...)
}

func (a *attempt) newGroup(specs []*pb.Incarnation) *group {
	g := &group{}
	var colocatedArms []*pb.Arm
	for _, spec := range specs {
		l := a.newLaunch(spec, g)
		g.launches = append(g.launches, l)
		if experiment.IsLocal(l.arm) {
			g.colocated = append(g.colocated, l)
			colocatedArms = append(colocatedArms, l.arm)
		}
	}
	g.sideBySide = experiment.FitSideBySide(colocatedArms, len(a.node.Site(baseline).GPUs))
	if g.sideBySide {
		// GPUs go in the order of the launches, so the mirror swaps them.
		taken := 0
		for _, l := range g.colocated {
			l.firstGPU = taken
			taken += int(l.arm.Gpus)
		}
	}
	return g
}

// halt interrupts all but the launch that is the cause. That one is left to tell whose fault it was.
func (g *group) halt(cause *launch) {
	g.halted.Do(func() {
		for _, l := range cause.others() {
			l.interrupt(errOtherEnded)
		}
	})
}

func (l *launch) others() []*launch { return l.without(l.group.launches) }

func (l *launch) without(launches []*launch) []*launch {
	return slices.DeleteFunc(slices.Clone(launches), func(other *launch) bool { return other == l })
}

// colocated lists the other launches whose servers share a host with its own.
func (l *launch) colocated() []*launch {
	if !slices.Contains(l.group.colocated, l) {
		return nil
	}
	return l.without(l.group.colocated)
}

// neighbours are the co-located launches that were started, and have not been stopped.
func (l *launch) neighbours() []*launch {
	return slices.DeleteFunc(l.colocated(), func(other *launch) bool { return other.began.IsZero() || other.stopped })
}

// haltOnExit spares the others the rest of their turn, when a server's exit has ended the experiment. running ends
// with that exit.
func (l *launch) haltOnExit(running context.Context) (stop func() bool) {
	return context.AfterFunc(running, func() {
		if l.deployment.Failure() != nil && !experiment.MayDrop(l.attempt.Schedule, l.Arm) {
			l.group.halt(l)
		}
	})
}

// startInTurn brings the server up, at the same time as the others where each has GPUs of its own.
func (l *launch) startInTurn(ctx context.Context, session *measure.Session) error {
	if !l.group.sideBySide || len(l.colocated()) == 0 {
		return l.start(ctx, session)
	}
	l.turns.taker.await(step{stage: stageLoadAtOnce})
	err := context.Cause(ctx)
	if err == nil {
		err = l.start(ctx, session)
	}
	if err != nil {
		l.group.halt(l)
	}
	l.turns.taker.await(step{stage: stageProbe})
	if err != nil {
		return err
	}
	return session.ChooseModelAgain(ctx)
}
