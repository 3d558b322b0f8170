package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/build"
	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// prepareArms gets every arm its build before the first launch, so that none comes between the launches of a pair.
func (a *attempt) prepareArms(ctx context.Context) error {
	if err := a.checkUnbuiltPrograms(ctx); err != nil {
		return err
	}
	for index, arm := range a.Schedule.Arms {
		if len(arm.Build) == 0 || a.dropped[uint32(index)] {
			continue
		}
		if err := a.buildArm(ctx, uint32(index)); err != nil {
			return err
		}
	}
	return nil
}

// buildArm returns an error if the attempt cannot go on.
func (a *attempt) buildArm(ctx context.Context, index uint32) error {
	arm := a.Schedule.Arms[index]
	name := experiment.BuildName(index)
	output := deploy.NewLog(a.Secrets, func(log *pb.Log) { a.record(name, &pb.Record{Body: &pb.Record_Log{Log: log}}) })
	result, err := a.getBuild(ctx, index, output)
	output.Close()
	if err != nil {
		return err
	}
	if result.Failure == "" {
		return a.checkProgram(ctx, index, name)
	}
	failure := fmt.Errorf("the build of arm %s %s", arm.Name, result.Failure)
	return a.failArm(name, index, failure, result.LogTail)
}

func (a *attempt) buildScope() string { return cmp.Or(a.Schedule.BuildScope, a.Key.Experiment) }

// getBuild finds or makes an arm's build, and holds it for the attempt. Its error is never the arm's.
func (a *attempt) getBuild(ctx context.Context, index uint32, output *deploy.Log) (*build.Result, error) {
	arm := a.Schedule.Arms[index]
	waiting := func() { fmt.Fprintln(output, "[waiting for another agent, which is making the same build]") }
	entry, err := a.Builds.Claim(ctx, build.Key(arm, a.Schedule.Files, a.buildScope()), a.buildScope(), waiting)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), buildCacheFault(err))
	}
	result := entry.Result
	if result == nil {
		result, err = a.makeBuild(ctx, arm, entry, output)
	} else {
		fmt.Fprintf(output, "%s[the build of %s is reused; experiment %s has its whole log]\n",
			result.LogTail, result.Ended.UTC().Format(time.RFC3339), result.Experiment)
	}
	if entry.Result == nil && entry.WasTakenOver() && ctx.Err() == nil {
		// However this try ended, its folder has been removed.
		entry.Release()
		fmt.Fprintf(output, "[%v]\n", build.ErrTakenOver)
		return a.getBuild(ctx, index, output)
	}
	if err != nil || result.Failure != "" {
		entry.Release()
		return result, err
	}
	a.builds[index] = entry
	return result, nil
}

func (a *attempt) makeBuild(
	ctx context.Context, arm *pb.Arm, entry *build.Entry, output *deploy.Log,
) (*build.Result, error) {
	a.Log.Info("building", "arm", arm.Name, "in", entry.Folder)
	fmt.Fprintf(output, "[building arm %s in %s]\n", arm.Name, entry.Folder)
	site := a.site
	site.BuildDir = entry.Folder
	self := host.WatchSelf(nil)
	failure := site.Build(ctx, arm, build.Env(arm), output)
	stall := self.Stop().Stall
	output.Flush()
	result := build.Result{Experiment: a.Key.Experiment, Scope: a.buildScope()}
	if failure != nil {
		if cause := a.excuseBuild(ctx, failure, stall); cause != nil {
			return nil, cause
		}
		result.Failure = a.shown(failure.Error())
		result.LogTail = output.Tail()
	}
	if exit := deploy.ExitOf(failure, a.interruption); exit != nil && exit.BySignal {
		// Whatever killed it, such as a want of memory, may spare the next try.
		return &result, nil
	}
	if err := entry.Finish(context.WithoutCancel(ctx), result); err != nil {
		return nil, buildCacheFault(err)
	}
	return &result, nil
}

func (a *attempt) excuseBuild(ctx context.Context, failure, stall error) error {
	if errors.Is(failure, deploy.ErrSurvivors) {
		a.leaveService(failure)
		return failure
	}
	return cmp.Or(context.Cause(ctx), a.findExcuse(ctx, failure, stall), host.CheckResources(a.Builds.Dir))
}

func buildCacheFault(err error) error {
	return cmp.Or(host.Shortage(err), error(&host.Fault{
		Err: fmt.Errorf("the build cache cannot be used: %w", err), Remedy: "set ORCHESTRATOR_BUILD_CACHE to another",
	}))
}

// releaseBuilds trims the cache first, so that the next block finds these builds even if they alone overfill it.
func (a *attempt) releaseBuilds(ctx context.Context) {
	if len(a.builds) == 0 {
		return
	}
	if err := a.Builds.Trim(context.WithoutCancel(ctx)); err != nil {
		a.Log.Warn("the build cache could not be trimmed", "cause", err)
	}
	for _, entry := range a.builds {
		entry.Release()
	}
}

// siteOf returns the site with an arm's build.
func (a *attempt) siteOf(arm uint32) deploy.Site {
	site := a.site
	if entry := a.builds[arm]; entry != nil {
		site.BuildDir = entry.Folder
	}
	return site
}

// checkBuilds returns an error if a build in use is gone.
func (a *attempt) checkBuilds() error {
	for _, entry := range a.builds {
		if err := host.CheckPresent("a build's folder", entry.Folder, "keep other programs away from it"); err != nil {
			return err
		}
	}
	return nil
}
