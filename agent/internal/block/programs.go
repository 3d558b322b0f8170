package block

import (
	"cmp"
	"context"
	"fmt"
)

// checkUnbuiltPrograms finds a mistyped program before any build or launch is paid for.
func (a *attempt) checkUnbuiltPrograms(ctx context.Context) error {
	for index, arm := range a.Schedule.Arms {
		if len(arm.Build) > 0 || a.dropped[uint32(index)] {
			continue
		}
		if err := a.checkProgram(ctx, uint32(index), ""); err != nil {
			return err
		}
	}
	return nil
}

// checkProgram records a failure under logName, and returns an error if the attempt cannot go on.
func (a *attempt) checkProgram(ctx context.Context, index uint32, logName string) error {
	arm := a.Schedule.Arms[index]
	err := a.siteOf(index).CheckProgram(arm)
	if err == nil {
		return nil
	}
	if cause := cmp.Or(context.Cause(ctx), a.findExcuse(ctx, err, nil)); cause != nil {
		return cause
	}
	return a.failArm(logName, index, fmt.Errorf("the server of arm %s could not start: %w", arm.Name, err), nil)
}
