package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrSurvivors means that the host is unfit for more work.
var ErrSurvivors = errors.New("a command's processes outlived SIGKILL")

// Build runs an arm's build in the site's build folder, with the given part of its env.
func (s Site) Build(ctx context.Context, arm *pb.Arm, env map[string]string, output *Log) error {
	f := s.newFiller("")
	f.log = output
	defer f.release()
	f.fillCommands(&pb.Arm{Command: arm.Build, Dir: vars.Reference(vars.Build), StopTimeoutUs: arm.StopTimeoutUs})
	f.fillEnvironment(&pb.Arm{Env: env})
	if f.err != nil {
		return f.err
	}
	return f.runErrand(ctx, f.spec, "build_timeout", time.Duration(arm.BuildTimeoutUs)*time.Microsecond)
}

// runErrand runs a command to its end, and leaves nothing of it. It returns nil only if the command, left alone, exited
// with status 0.
func (c *commands) runErrand(ctx context.Context, spec process.Spec, timeoutKey string, timeout time.Duration) error {
	errand, err := c.supervise(spec)
	if err != nil {
		return err
	}
	select {
	case <-errand.Ended():
		err = errand.Why()
	case <-time.After(timeout):
		err = timedOut{fmt.Errorf("did not finish within %s, %s", timeoutKey, timeout)}
	case <-ctx.Done():
	}
	if errand.Stop().Survivors {
		return ErrSurvivors
	}
	if exit, exited := errors.AsType[*process.Exit](err); err == nil || exited && exit.Status == 0 {
		// A command that was signalled along with the agent may exit as if it had finished.
		return context.Cause(ctx)
	}
	return err
}
