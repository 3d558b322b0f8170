package lifecycle

import (
	"cmp"
	"errors"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// event is something done to a job from outside its own course.
type event int

const (
	cancel event = iota
	fail
	resume
	prepareDeletion
)

// The refusals follow a job's name.
var (
	errOwned   = errors.New("is running in another command")
	errRunning = errors.New("is running; cancel it first")
)

// transitions lists the states that each event leads to. A job in a state that is not listed stays in it. Only an
// experiment is ever Concluding: it has all its rows, and awaits its final analysis.
var transitions = map[event]map[pb.ExperimentState]pb.ExperimentState{
	cancel: {
		experiment.Running:     experiment.Cancelled,
		experiment.Interrupted: experiment.Cancelled,
	},
	fail: {
		experiment.Running:     experiment.Failed,
		experiment.Interrupted: experiment.Failed,
		experiment.Concluding:  experiment.Failed,
	},
	resume: {
		experiment.Interrupted: experiment.Running,
		experiment.Cancelled:   experiment.Running,
		experiment.Failed:      experiment.Running,
	},
	prepareDeletion: {
		experiment.Interrupted: experiment.Cancelled,
	},
}

// next returns the state that an event leads to, or why the event is refused.
func next(from pb.ExperimentState, isLocal bool, e event) (pb.ExperimentState, error) {
	switch {
	case e == resume && from == experiment.Running && isLocal:
		return from, errOwned
	case e == prepareDeletion && (from == experiment.Running || from == experiment.Concluding):
		return from, errRunning
	}
	return cmp.Or(transitions[e][from], from), nil
}
