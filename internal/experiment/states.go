// Package experiment holds the rules of an experiment that plans, controllers, agents and reports must agree on.
// Each is a pure function of the protobuf messages.
//
// states.go has the states, and plain.go the words that people are shown for them. blocks.go has the arithmetic of
// blocks and repeats, attempts.go which attempts count, and extension.go what more blocks do to a schedule. launches.go
// names launches, together.go orders the turns of those that are up at once, and filters.go matches labels. The tables
// of metrics and findings, capacity search, the expect language, the canary and ${variables} are packages below this.
package experiment

import (
	"cmp"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The states of an experiment.
const (
	Running     = pb.ExperimentState_EXPERIMENT_STATE_RUNNING
	Concluding  = pb.ExperimentState_EXPERIMENT_STATE_CONCLUDING
	Finished    = pb.ExperimentState_EXPERIMENT_STATE_FINISHED
	Cancelled   = pb.ExperimentState_EXPERIMENT_STATE_CANCELLED
	Failed      = pb.ExperimentState_EXPERIMENT_STATE_FAILED
	Interrupted = pb.ExperimentState_EXPERIMENT_STATE_INTERRUPTED
)

// The states of an attempt.
const (
	AttemptAssigned  = pb.AttemptState_ATTEMPT_STATE_ASSIGNED
	AttemptRunning   = pb.AttemptState_ATTEMPT_STATE_RUNNING
	AttemptComplete  = pb.AttemptState_ATTEMPT_STATE_COMPLETE
	AttemptFailed    = pb.AttemptState_ATTEMPT_STATE_FAILED
	AttemptLost      = pb.AttemptState_ATTEMPT_STATE_LOST
	AttemptCancelled = pb.AttemptState_ATTEMPT_STATE_CANCELLED
)

// StateName spells an experiment's state as people read it.
func StateName(state pb.ExperimentState) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "EXPERIMENT_STATE_"))
}

// AttemptStateName spells an attempt's state as people read it.
func AttemptStateName(state pb.AttemptState) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "ATTEMPT_STATE_"))
}

// JobOf returns the id of what a user started: the study that the experiment is a step of, or else the experiment. A
// job has one share of the fleet, and one command's local agents.
func JobOf(e *pb.Experiment) string { return cmp.Or(e.Study, e.Id) }

// IsLive reports whether the controller still has work to do on an experiment.
func IsLive(e *pb.Experiment) bool {
	return e.GetState() == Running || e.GetState() == Concluding
}

// IsConcluded reports whether an experiment has all the evidence that it will get, unless it is extended.
func IsConcluded(e *pb.Experiment) bool {
	return e.GetState() == Concluding || e.GetState() == Finished
}

// IsOpen reports whether an agent should be running the attempt. A closed attempt is never reopened.
func IsOpen(attempt *pb.Attempt) bool {
	return attempt.GetState() == AttemptAssigned || attempt.GetState() == AttemptRunning
}
