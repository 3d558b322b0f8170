// Package deploy starts an arm, gives its endpoints, log and exit, and confirms that nothing of it is left afterwards.
//
// A local deployment runs the arm's server on this host. An attached one uses the server at the arm's url. Either may
// have a setup, a teardown, hooks and artifacts. Package gang runs an arm's roles on several hosts, each of which has
// its Part of the launch.
//
// prepare.go fills in variables, ready.go waits for a server, and exit.go types its end. scratch.go has the tuning
// caches, and fingerprint.go the files that a launch ran.
package deploy

import (
	"context"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Site is what a block's launches share.
type Site struct {
	// Files holds the files that travelled, and Dir is the default working folder.
	Files, Dir string
	// Scratch holds a folder for each launch.
	Scratch string
	GPUs    []*pb.Gpu
	// BuildDir holds the arm's build, if it has one.
	BuildDir string
	// HideGPUs keeps the host's GPUs from a server that owns none.
	HideGPUs bool
	Secrets  *Secrets
	Ledger   process.Ledger
	// GPULock is handed to the supervisors, so that it holds until a killed agent's servers are gone and torn down.
	GPULock gpu.Lock
}

// Deployment is one launch of an arm, from the reservation of its addresses to its confirmed stop.
type Deployment interface {
	// Record describes the launch, with secrets left as their names.
	Record() *pb.Launch
	// Endpoints is the arm with its addresses and keys filled in.
	Endpoints() *pb.Arm
	// Replicas is set for an arm that runs as roles.
	Replicas() []roles.Replica
	// GPUs are those of the site that its server owns. A gang's nodes look after their own.
	GPUs() []*pb.Gpu

	// Start returns once the arm serves. emit gets the records of its log and artifacts, until Stop returns.
	Start(ctx context.Context, checks Checks, emit func(*pb.Record)) error
	// MarkReady notes the start-up of a server that was started, and keeps what has been logged so far out of a later
	// Failure.
	MarkReady(*pb.Ready)
	// AroundPhase runs measure between the arm's hooks, and calls settle after each of them.
	AroundPhase(ctx context.Context, lane, phase string, measure func() error, settle func()) error
	// CPUTime is how much its server has taken, if that is known.
	CPUTime() (time.Duration, bool)
	// Running lists its processes on this host. A gang's nodes look after their own.
	Running() []Running
	// Inspect notes which files it runs, and fails if another server has taken its place.
	Inspect() error

	// Exited is closed when its server exits, or its setup fails.
	Exited() <-chan struct{}
	// AwaitExit gives a server that may have been signalled the time to exit.
	AwaitExit(timeout time.Duration)
	// Failure says how it exited, in a form that ExitOf reads. It is nil until then.
	Failure() error
	// Evidence goes with a failure.
	Evidence() Evidence

	// Stop must be called, even where Start was not. Artifacts are sent unless ctx has ended.
	Stop(ctx context.Context) Stopped
}

// Evidence is the end of the output of whatever failed.
type Evidence struct {
	// Process is set for an arm that runs as roles.
	Process string
	LogTail []byte
}

// Stopped says how a deployment's clean-up went.
type Stopped struct {
	Notices  []*pb.Notice
	Program  []*pb.ProgramFile
	Settings []*pb.Settings
	// Leftover is set if something of it remains, so that the host is unfit for another launch.
	Leftover error
	// Unproven is set if the server that answered may have been another's, so that nothing measured can count.
	Unproven error
}

// Prepare reserves an arm's ports and GPUs, and fills in its variables.
func (s Site) Prepare(arm *pb.Arm) (Deployment, error) {
	if experiment.IsAttached(arm) {
		return s.prepareAttached(arm)
	}
	return s.prepareLocal(arm)
}

// WhileRunning returns a context that also ends when the deployment exits.
func WhileRunning(ctx context.Context, exited <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
