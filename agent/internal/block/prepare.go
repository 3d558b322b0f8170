package block

import (
	"context"
	"errors"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// prepareArms gets every arm its build before the first launch, so that none comes between the launches of a pair.
// Those with no build go first, so that a mistyped program is found before any build is paid for.
func (a *attempt) prepareArms(ctx context.Context) error {
	for _, built := range []bool{false, true} {
		for index, arm := range a.Schedule.Arms {
			if len(arm.Build) > 0 != built || a.dropped[uint32(index)] {
				continue
			}
			if err := a.prepareArm(ctx, uint32(index)); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepareArm returns an error if the attempt cannot go on.
func (a *attempt) prepareArm(ctx context.Context, index uint32) (err error) {
	var logName string
	if len(a.Schedule.Arms[index].Build) > 0 {
		logName = experiment.BuildName(index)
	}
	var failure *pb.ArmFailure
	if a.gang.Runs(index) {
		failure, err = a.gang.PrepareArm(ctx, index)
	} else {
		failure, err = a.node.PrepareArm(ctx, index, func(log *pb.Log) { a.recordLog(logName, log) })
	}
	if failure == nil {
		return err
	}
	return a.failArm(logName, index, errors.New(failure.Message), deploy.Evidence{LogTail: failure.LogTail})
}
