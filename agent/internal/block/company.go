package block

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// errCompanionEnded stops a launch for what became of another.
var errCompanionEnded = errors.New("a launch beside it ended early")

// company is the launches whose servers are up at once: one, or under launch: together those of half a block.
type company struct {
	members []*incarnation
	// sideBySide is set where no two of them share a GPU.
	sideBySide bool
	halted     sync.Once
	// crowded is the first failure that may come of the company, and not of its arm.
	crowded *crowding
}

// incarnate runs launches from their start to their stop. It returns an error if the attempt cannot go on.
func (a *attempt) incarnate(ctx context.Context, specs ...*pb.Incarnation) error {
	c := a.newCompany(specs)
	var errs []error
	var players []func(*seat)
	for _, i := range c.members {
		own, interrupt := context.WithCancelCause(ctx)
		defer interrupt(nil)
		i.interrupt = interrupt
		players = append(players, func(s *seat) {
			i.seat = s
			if err := i.live(own); err != nil {
				errs = append(errs, err)
				c.halt(i)
			}
		})
	}
	takeTurns(players)
	if c.crowded != nil && !a.failed {
		return a.tryAlone(ctx, c.crowded)
	}
	isEcho := func(err error) bool { return errors.Is(err, errCompanionEnded) }
	causes := slices.DeleteFunc(slices.Clone(errs), isEcho)
	return cmp.Or(append(causes, errs...)...)
}

func (a *attempt) newCompany(specs []*pb.Incarnation) *company {
	var arms []*pb.Arm
	for _, spec := range specs {
		arms = append(arms, a.Schedule.Arms[spec.Arm])
	}
	c := &company{sideBySide: experiment.FitSideBySide(arms, len(a.site.GPUs))}
	// GPUs go in the order of the launches, so the mirror swaps them.
	taken := 0
	for _, spec := range specs {
		i := a.newIncarnation(spec, c)
		if c.sideBySide && i.launched() {
			i.firstGPU = taken
			taken += int(i.arm.Gpus)
		}
		c.members = append(c.members, i)
	}
	return c
}

// halt interrupts all but the launch that is the cause. That one is left to tell whose fault it was.
func (c *company) halt(cause *incarnation) {
	c.halted.Do(func() {
		for _, i := range cause.companions() {
			i.interrupt(errCompanionEnded)
		}
	})
}

func (i *incarnation) companions() []*incarnation {
	return slices.DeleteFunc(slices.Clone(i.company.members), func(other *incarnation) bool { return other == i })
}

// neighbours are the companions whose servers were started, and have not been stopped.
func (i *incarnation) neighbours() []*incarnation {
	return slices.DeleteFunc(i.companions(), func(other *incarnation) bool {
		return !other.launched() || other.began.IsZero() || other.stopped
	})
}

// haltOnExit spares the companions the rest of their turn, when a server's exit has ended the experiment. running
// ends with that exit.
func (i *incarnation) haltOnExit(running context.Context) (stop func() bool) {
	return context.AfterFunc(running, func() {
		if i.launch.Why() != nil && !experiment.MayDrop(i.Schedule, i.Arm) {
			i.company.halt(i)
		}
	})
}

// loadsAtOnce holds for a server that starts at the same time as others, each on its own GPUs.
func (i *incarnation) loadsAtOnce() bool {
	return i.company.sideBySide && i.launched() && slices.ContainsFunc(i.companions(), (*incarnation).launched)
}

// load brings the server up, at the same time as its companions' where it can.
func (i *incarnation) load(ctx context.Context) error {
	if !i.loadsAtOnce() {
		return i.start(ctx)
	}
	i.seat.await(step{stage: stageLoadAtOnce})
	err := context.Cause(ctx)
	if err == nil {
		err = i.start(ctx)
	}
	if err != nil {
		i.company.halt(i)
	}
	i.seat.await(step{stage: stageProbe})
	if preferred := i.Models.preferred; err == nil && i.arm.Model == "" && len(preferred) > 0 {
		// A companion may have chosen the model in the meantime.
		return i.server.Identify(ctx, preferred)
	}
	return err
}
