package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/lifecycle"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	watchInterval = 250 * time.Millisecond
	// attachPatience is how long the command of a local job may take to attach, or to attach again.
	attachPatience = 3 * time.Second
	// storagePatience is how long writes may fail before those who wait are told to stop waiting.
	storagePatience = 5 * time.Second
)

func checkMaySubmit(ctx context.Context, noun, localDir string) error {
	if localDir != "" && auth.Caller(ctx) != auth.Local {
		return status.Errorf(codes.PermissionDenied,
			"a local %s is submitted only on the controller's own socket", noun)
	}
	return nil
}

func checkMaySteer(ctx context.Context, what, submitter string) error {
	if caller := auth.Caller(ctx); caller.Role != pb.Role_ROLE_ADMIN && caller.Name != submitter {
		return status.Errorf(codes.PermissionDenied,
			"%s is %s's; only that token or an admin can steer it", what, submitter)
	}
	return nil
}

// mayHaveCredentials reports whether the caller may run a submitter's plan with the credentials that it holds.
func mayHaveCredentials(ctx context.Context, submitter string) bool {
	return auth.Caller(ctx).Role >= pb.Role_ROLE_SUBMIT && checkMaySteer(ctx, "", submitter) == nil
}

// steerable finds a job that the caller may cancel or resume.
func steerable[J lifecycle.Job](ctx context.Context, jobs *lifecycle.Jobs[J], id string) (J, error) {
	job, err := jobs.Find(id)
	if err != nil {
		return nil, err
	}
	return job, cmp.Or(checkMaySteer(ctx, jobs.Describe(job), job.GetSubmitter()), jobs.RefuseStep(job))
}

// runnable finds a job that the caller may steer, and could run again by the named command.
func runnable[J lifecycle.Job](ctx context.Context, jobs *lifecycle.Jobs[J], id, command string) (J, error) {
	job, err := steerable(ctx, jobs, id)
	if err != nil {
		return nil, err
	}
	if job.GetLocalDir() != "" && auth.Caller(ctx) != auth.Local {
		return nil, status.Errorf(codes.FailedPrecondition,
			"%s is local; %s it with --data on the controller's host", jobs.Describe(job), command)
	}
	return job, nil
}

func cancelJob[J lifecycle.Job](ctx context.Context, jobs *lifecycle.Jobs[J], id string) (J, error) {
	job, err := steerable(ctx, jobs, id)
	if err != nil {
		return nil, err
	}
	return jobs.Cancel(job.GetId(), auth.Caller(ctx).Name)
}

func resumeJob[J lifecycle.Job](ctx context.Context, jobs *lifecycle.Jobs[J], id string) (J, error) {
	job, err := runnable(ctx, jobs, id, "resume")
	if err != nil {
		return nil, err
	}
	return jobs.Resume(job.GetId())
}

// watch streams a job's status, whose type is S.
type watch[S proto.Message] struct {
	Parts
	status func(id string) (S, error)
	state  func(S) pb.ExperimentState
	send   func(S) error
	// changed gives a channel that is closed when the status should be read early.
	changed func() <-chan struct{}
}

// run sends each change, up to the first status in which the job is not live. It takes a whole id.
func (w watch[S]) run(ctx context.Context, id string, asOwner bool) error {
	if asOwner && auth.Caller(ctx) == auth.Local {
		release := w.Experiments.Own(id)
		defer release()
	}
	return w.sendChanges(ctx, id)
}

func (w watch[S]) sendChanges(ctx context.Context, id string) error {
	var last S
	for began := time.Now(); ; {
		changed := w.changed()
		current, err := w.status(id)
		if err != nil {
			return err
		}
		state := w.state(current)
		attaching := state == experiment.Interrupted && time.Since(began) < attachPatience
		if !attaching && !proto.Equal(current, last) {
			isLive := state == experiment.Running || state == experiment.Concluding
			if err := w.send(current); err != nil || !isLive {
				return err
			}
			last = current
		}
		if failing, err := w.Store.Failing(); err != nil && min(failing, time.Since(began)) > storagePatience {
			return err
		}
		if err := w.awaitChange(ctx, changed); err != nil {
			return err
		}
	}
}

func (s Parts) awaitChange(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.Stopping:
		return errStopping
	case <-changed:
	case <-time.After(watchInterval):
	}
	return nil
}
