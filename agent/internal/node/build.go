package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/build"
	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// PrepareArm gets an arm its build, if it has one, and looks for its programs. Its error is never the arm's.
func (n *Node) PrepareArm(ctx context.Context, index uint32, emit func(*pb.Log)) (*pb.ArmFailure, error) {
	arm := n.Assignment.Schedule.Arms[index]
	if len(arm.Build) > 0 {
		output := deploy.NewLog(n.Secrets, emit)
		result, err := n.getBuild(ctx, index, output)
		output.Close()
		if err != nil {
			return nil, err
		}
		if result.Failure != "" {
			message := fmt.Sprintf("the build of arm %s %s", arm.Name, result.Failure)
			return &pb.ArmFailure{Message: message, LogTail: result.LogTail}, nil
		}
	}
	err := n.Site(index).CheckPrograms(arm, n.PlacesOf(index))
	if err == nil {
		return nil, nil
	}
	if cause := cmp.Or(context.Cause(ctx), n.Excuse(ctx, err, nil)); cause != nil {
		return nil, cause
	}
	return &pb.ArmFailure{Message: n.Shown(err.Error())}, nil
}

// PlacesOf lists those of an arm's processes that run on this node. It is empty unless the arm runs as roles.
func (n *Node) PlacesOf(arm uint32) []*pb.ProcessPlace {
	layouts := n.Assignment.Gang.GetLayouts()
	if len(layouts) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(layouts[arm].Processes), func(place *pb.ProcessPlace) bool {
		return place.Node != n.Assignment.Node
	})
}

func (n *Node) buildScope() string {
	return cmp.Or(n.Assignment.Schedule.BuildScope, n.Assignment.Key.Experiment)
}

// getBuild finds or makes an arm's build, and holds it for the attempt. Its error is never the arm's.
func (n *Node) getBuild(ctx context.Context, index uint32, output *deploy.Log) (*build.Result, error) {
	arm := n.Assignment.Schedule.Arms[index]
	waiting := func() { fmt.Fprintln(output, "[waiting for another agent, which is making the same build]") }
	key := build.Key(arm, n.Assignment.Schedule.Files, n.buildScope())
	entry, err := n.Builds.Claim(ctx, key, n.buildScope(), waiting)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), buildCacheFault(err))
	}
	result := entry.Result
	if result == nil {
		result, err = n.makeBuild(ctx, arm, entry, output)
	} else {
		fmt.Fprintf(output, "%s[the build of %s is reused; experiment %s has its whole log]\n",
			result.LogTail, result.Ended.UTC().Format(time.RFC3339), result.Experiment)
	}
	if entry.Result == nil && entry.WasTakenOver() && ctx.Err() == nil {
		// However this try ended, its folder has been removed.
		entry.Release()
		fmt.Fprintf(output, "[%v]\n", build.ErrTakenOver)
		return n.getBuild(ctx, index, output)
	}
	if err != nil || result.Failure != "" {
		entry.Release()
		return result, err
	}
	n.builds[index] = entry
	return result, nil
}

func (n *Node) makeBuild(
	ctx context.Context, arm *pb.Arm, entry *build.Entry, output *deploy.Log,
) (*build.Result, error) {
	n.Log.Info("building", "arm", arm.Name, "in", entry.Folder)
	fmt.Fprintf(output, "[building arm %s in %s]\n", arm.Name, entry.Folder)
	site := n.site
	site.BuildDir = entry.Folder
	self := host.WatchSelf(nil)
	failure := site.Build(ctx, arm, build.Env(arm), output)
	stall := self.Stop().Stall
	output.Flush()
	result := build.Result{Experiment: n.Assignment.Key.Experiment, Scope: n.buildScope()}
	if failure != nil {
		if cause := n.excuseBuild(ctx, failure, stall); cause != nil {
			return nil, cause
		}
		result.Failure = n.Shown(failure.Error())
		result.LogTail = output.Tail()
	}
	if exit := deploy.ExitOf(failure, n.Interruption); exit != nil && exit.BySignal {
		// Whatever killed it, such as a want of memory, may spare the next try.
		return &result, nil
	}
	if err := entry.Finish(context.WithoutCancel(ctx), result); err != nil {
		return nil, buildCacheFault(err)
	}
	return &result, nil
}

func (n *Node) excuseBuild(ctx context.Context, failure, stall error) error {
	if errors.Is(failure, deploy.ErrSurvivors) {
		n.LeaveService(failure)
		return failure
	}
	return cmp.Or(context.Cause(ctx), n.Excuse(ctx, failure, stall), host.CheckResources(n.Builds.Dir))
}

func buildCacheFault(err error) error {
	return cmp.Or(host.Shortage(err), error(&host.Fault{
		Err: fmt.Errorf("the build cache cannot be used: %w", err), Remedy: "set ORCHESTRATOR_BUILD_CACHE to another",
	}))
}

// releaseBuilds trims the cache first, so that the next block finds these builds even if they alone overfill it.
func (n *Node) releaseBuilds(ctx context.Context) {
	if len(n.builds) == 0 {
		return
	}
	if err := n.Builds.Trim(context.WithoutCancel(ctx)); err != nil {
		n.Log.Warn("the build cache could not be trimmed", "cause", err)
	}
	for _, entry := range n.builds {
		entry.Release()
	}
}

// checkBuilds returns an error if a build in use is gone.
func (n *Node) checkBuilds() error {
	for _, entry := range n.builds {
		if err := host.CheckPresent("a build's folder", entry.Folder, "keep other programs away from it"); err != nil {
			return err
		}
	}
	return nil
}
