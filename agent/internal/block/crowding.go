package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var (
	// errNoRoom ends an attempt whose servers cannot be up at once. That is no arm's fault.
	errNoRoom = errors.New("the servers do not fit together")
	// errDroppedAlone ends an attempt that stopped its servers to learn that one of their arms is broken.
	errDroppedAlone = errors.New("an arm failed to start, and was dropped; the block runs again without it")
)

// crowding is a failure that may come of a want of room.
type crowding struct {
	launch  *launch
	beside  []*launch
	failure error
}

// crowdedBy lists the servers that may have left this one no room: those that were up when it failed to start, or that
// were starting when it ran out of memory.
func (l *launch) crowdedBy(failure error) []*launch {
	if l.readyAt.IsZero() {
		return l.neighbours()
	}
	exit := deploy.ExitOf(failure, l.attempt.node.Interruption)
	if exit == nil || exit.Kind != deploy.OutOfMemory {
		return nil
	}
	return slices.DeleteFunc(l.neighbours(), func(other *launch) bool {
		wasReady := !other.readyAt.IsZero() && other.readyAt.Before(exit.At)
		return wasReady || other.began.After(exit.At)
	})
}

// suspectsCrowding puts off the blame for a failure until the arm has been tried alone, if that could clear it.
func (l *launch) suspectsCrowding(failure error) bool {
	beside := l.crowdedBy(failure)
	if len(beside) > 0 && l.group.crowded == nil {
		l.group.crowded = &crowding{launch: l, beside: beside, failure: failure}
	}
	return len(beside) > 0
}

// tryAlone launches the arm again with nothing beside it. A failure then is its own, and is recorded as any other.
func (a *attempt) tryAlone(ctx context.Context, c *crowding) error {
	if err := cmp.Or(a.unfitness(), context.Cause(ctx)); err != nil {
		return err
	}
	alone := &pb.Incarnation{Name: experiment.AloneName(c.launch.Name), Arm: c.launch.Arm}
	if err := a.runLaunches(ctx, alone); err != nil {
		return err
	}
	if a.dropped[alone.Arm] {
		return errDroppedAlone
	}
	var others []string
	for _, other := range c.beside {
		others = append(others, other.arm.Name)
	}
	return fmt.Errorf("%w on this agent: arm %s starts alone, and failed beside arm %s. Give each less memory or "+
		"gpus of its own, and no port or file of another's, or use launch: separate. In launch %s, %s",
		errNoRoom, c.launch.arm.Name, strings.Join(others, " and "), c.launch.Name, c.describe())
}

// describe gives the failure with the last line of the log, which tends to say what ran out.
func (c *crowding) describe() string {
	tail := strings.TrimSpace(string(c.launch.deployment.Evidence().LogTail))
	if tail == "" {
		return c.failure.Error()
	}
	return c.failure.Error() + ": " + text.Line(tail[strings.LastIndexByte(tail, '\n')+1:])
}
