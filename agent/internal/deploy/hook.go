package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/system/process"
)

// AroundPhase stops what the hooks leave running, such as a sampler, at the end.
func (c *commands) AroundPhase(
	ctx context.Context, lane, phase string, measure func() error, settle func(),
) (err error) {
	var started []*process.Process
	defer func() {
		for _, hook := range started {
			if hook.Stop().Survivors {
				err = ErrSurvivors
			}
		}
	}()
	run := func(key string, command []string) error {
		if len(command) == 0 {
			return nil
		}
		hook, err := c.startHook(command, map[string]string{vars.Lane: lane, vars.Phase: phase})
		if err != nil {
			return err
		}
		started = append(started, hook)
		if err := c.awaitHook(ctx, hook); err != nil {
			return fmt.Errorf("%s of lane %s %w", key, lane, err)
		}
		settle()
		return nil
	}
	if err := run("before_phase", c.beforePhase); err != nil {
		return err
	}
	if err := measure(); err != nil {
		return err
	}
	return run("after_phase", c.afterPhase)
}

// startHook runs the command as a setup, since the supervisor lets what a setup starts live on.
func (c *commands) startHook(command []string, values map[string]string) (*process.Process, error) {
	fill := func(word string) string {
		return vars.ExpandPartly(word, func(name string) string {
			return cmp.Or(escape(values[name]), vars.Reference(name))
		})
	}
	spec := process.Spec{Setup: each(command, fill), Env: c.spec.Env, Dir: c.spec.Dir, StopTimeout: c.spec.StopTimeout}
	return c.supervise(spec)
}

func (c *commands) awaitHook(ctx context.Context, hook *process.Process) error {
	timeout := time.Duration(c.arm.RequestTimeoutUs) * time.Microsecond
	select {
	case <-hook.Started():
		return nil
	case <-hook.Ended():
		if exit, exited := errors.AsType[*process.Exit](hook.Why()); exited {
			exit.Message = strings.TrimPrefix(exit.Message, process.SetupFailed)
		}
		return hook.Why()
	case <-time.After(timeout):
		return timedOut{fmt.Errorf("did not finish within request_timeout, %s", timeout)}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
