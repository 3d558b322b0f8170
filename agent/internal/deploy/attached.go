package deploy

import (
	"context"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// attached is a deployment whose server is at the arm's url. It owns no GPU, and its server cannot be seen to exit.
type attached struct{ *commands }

func (s Site) prepareAttached(arm *pb.Arm) (Deployment, error) {
	c, err := s.fill(arm, arm.Url)
	if err != nil {
		return nil, err
	}
	c.record.Url = c.shownAddress
	return attached{c}, nil
}

// KnownEndpoints gives those of an arm that may be serving before its launch, or nil.
func (s Site) KnownEndpoints(arm *pb.Arm) *pb.Arm {
	if !experiment.IsAttached(arm) {
		return nil
	}
	c, err := s.fill(arm, arm.Url)
	if err != nil {
		return nil
	}
	c.release()
	return c.arm
}

func (attached) GPUs() []*pb.Gpu                { return nil }
func (attached) MarkReady(*pb.Ready)            {}
func (attached) CPUTime() (time.Duration, bool) { return 0, false }
func (attached) AwaitExit(time.Duration)        {}

func (a attached) Start(ctx context.Context, checks Checks, emit func(*pb.Record)) error {
	if err := a.start(ctx, emit); err != nil {
		return err
	}
	ctx, cancel := WhileRunning(ctx, a.Exited())
	defer cancel()
	_, err := a.readiness(checks).await(ctx)
	return err
}

func (a attached) Inspect() error {
	a.noteProgram()
	return nil
}

func (a attached) Stop(ctx context.Context) Stopped { return a.stop(ctx, a.awaitPortsClosed) }
