package block

import (
	"context"
	"errors"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// mayDrop reports whether the experiment can go on without an arm that failed: it needs its baseline, and a candidate.
func mayDrop(schedule *pb.Schedule, arm uint32, dropped map[uint32]bool) bool {
	candidatesLeft := len(schedule.Arms) - 1 - len(dropped)
	return experiment.MayDrop(schedule, arm) && candidatesLeft > 1
}

// findExcuse returns what is to blame for a failure in place of the arm or workload, or nil if nothing is.
func (a *attempt) findExcuse(ctx context.Context, failure, stall error) error {
	if errors.Is(failure, measure.ErrRerun) {
		return failure
	}
	// One rank's loss can crash all the others, so the whole gang must be sound for any failure to count.
	if cause := a.gang.Excuse(failure); cause != nil {
		return cause
	}
	return a.node.Excuse(ctx, failure, stall)
}

// failArm records a failure that is the arm's own. It returns nil if the other arms go on.
func (a *attempt) failArm(name string, arm uint32, failure error, evidence deploy.Evidence) error {
	a.recordFailure(name, failure, evidence, &arm)
	if !a.dropped[arm] {
		return failure
	}
	a.agent.Log.Warn("an arm failed, and the others go on", "arm", a.Schedule.Arms[arm].Name)
	return nil
}

// recordFailure makes a failure a result, which drops its arm or else ends the attempt. arm is nil where none broke.
func (a *attempt) recordFailure(launchName string, err error, evidence deploy.Evidence, arm *uint32) {
	if blamed, ok := errors.AsType[*workload.Error](err); ok {
		evidence = deploy.Evidence{LogTail: []byte(a.agent.Secrets.Mask(string(blamed.Stderr)))}
	}
	failure := &pb.Failure{
		Message: a.node.Shown(err.Error()), LogTail: evidence.LogTail, Process: evidence.Process, Arm: arm,
	}
	if arm != nil && mayDrop(a.Schedule, *arm, a.dropped) {
		a.dropped[*arm] = true
		failure.DroppedArm = arm
	} else {
		a.failed = true
	}
	a.record(launchName, &pb.Record{Body: &pb.Record_Failure{Failure: failure}})
}
