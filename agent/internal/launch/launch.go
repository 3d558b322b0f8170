// Package launch starts one arm with its ports, GPUs and secrets, and confirms that nothing of it is left afterwards.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	readyPoll        = 10 * time.Millisecond
	servingPoll      = 100 * time.Millisecond
	portCloseTimeout = 10 * time.Second
	// runningReadyTimeout is for a server that was already running, which is loading no model for us.
	runningReadyTimeout = 10 * time.Second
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
}

// Launch is an arm with its variables filled in, and then its running server.
type Launch struct {
	// Record describes the launch, with secrets left as their names.
	Record *pb.Launch
	// Arm has its addresses and its key filled in.
	Arm *pb.Arm

	site    Site
	spec    process.Spec
	ports   map[string]port
	process *process.Process
	log     *Log
	// The arm's hooks and globs, with the launch's variables filled in.
	beforePhase, afterPhase, artifacts []string
	// earlierFiles is by path.
	earlierFiles map[string]globbed
	// portTaken is set once some other process is found on the port.
	portTaken bool
	// tree holds the server's processes, once their CPU time has been asked for.
	tree []int
	// programPaths names the files that the server was seen to run.
	programPaths []string
}

// Start runs the setup and the command, and returns when the command has been started.
func (l *Launch) Start(ctx context.Context, emit func(*pb.Log)) error {
	l.log = NewLog(l.site.Secrets, emit)
	l.noteEarlierFiles()
	if len(l.spec.Setup)+len(l.spec.Command)+len(l.spec.Teardown) == 0 {
		return nil
	}
	if err := os.MkdirAll(l.scratch(), 0o700); err != nil {
		return cmp.Or(host.Shortage(err), fmt.Errorf("%w: %w", process.ErrSupervisor, err))
	}
	var err error
	l.process, err = process.Start(l.spec, l.processOptions())
	if err != nil {
		return cmp.Or(host.Shortage(err), fmt.Errorf("%w: %w", process.ErrSupervisor, err))
	}
	timeout := time.Duration(l.Arm.ReadyTimeoutUs) * time.Microsecond
	select {
	case <-l.process.Started():
		return nil
	case <-l.process.Ended():
		return l.process.Why()
	case <-time.After(timeout):
		return timedOut{fmt.Errorf("the setup did not finish within ready_timeout, %s", timeout)}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Launch) processOptions() process.Options {
	return process.Options{Stdout: l.log, Stderr: l.log, Ledger: l.site.Ledger, Reveal: l.site.Secrets.Reveal}
}

// timedOut is an error that matches os.ErrDeadlineExceeded.
type timedOut struct{ error }

func (timedOut) Is(target error) bool { return target == os.ErrDeadlineExceeded }

// WhileRunning returns a context that also ends when the server exits.
func (l *Launch) WhileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-l.Ended():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// Ended is closed when the server exits. It never is for a server that was already running.
func (l *Launch) Ended() <-chan struct{} {
	if l.process == nil {
		return nil
	}
	return l.process.Ended()
}

// Why says how the server ended, or returns nil if it has not.
func (l *Launch) Why() error {
	select {
	case <-l.Ended():
		return l.process.Why()
	default:
		return nil
	}
}

// wasRunning is false where a setup may have started the server behind a url.
func (l *Launch) wasRunning() bool { return !experiment.IsLaunched(l.Arm) }

// AwaitReady asks the server until it is ready.
func (l *Launch) AwaitReady(ctx context.Context, checkReady func(context.Context) error) error {
	timeout := time.Duration(l.Arm.ReadyTimeoutUs) * time.Microsecond
	if l.wasRunning() {
		timeout = min(timeout, runningReadyTimeout)
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last := errors.New("it gave no answer")
	for {
		err := checkReady(waiting)
		switch {
		case err == nil || engine.IsFinal(err):
			return cmp.Or(l.CheckListener(), err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case waiting.Err() != nil:
			return timedOut{fmt.Errorf("the server was not ready within %s: %w", timeout, last)}
		}
		last = err
		time.Sleep(readyPoll)
	}
}

// AwaitServing asks a healthy server until it serves a request, within what is left of ready_timeout. A server that was
// already running may hold a request for that long, to load its model, but not go on failing.
func (l *Launch) AwaitServing(ctx context.Context, began time.Time, checkServing func(context.Context) error) error {
	timeout := time.Duration(l.Arm.ReadyTimeoutUs) * time.Microsecond
	waiting, cancel := context.WithDeadline(ctx, began.Add(timeout))
	defer cancel()
	last := errors.New("it passed its health check, and then held a request without an answer")
	for {
		err := checkServing(waiting)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && waiting.Err() != nil:
			return timedOut{fmt.Errorf("the server was not ready within %s: %w", timeout, last)}
		case !errors.Is(err, engine.ErrNotServing):
			return err
		case l.wasRunning() && time.Since(began) > runningReadyTimeout:
			return timedOut{fmt.Errorf("the server was not ready within %s: %w", runningReadyTimeout, err)}
		}
		last = err
		time.Sleep(servingPoll)
	}
}

// ErrForeignListener means that some other process answers on the launch's port.
var ErrForeignListener = errors.New("a process outside the launch listens on its port")

// CheckListener makes sure that the server which answers is the one that was launched.
func (l *Launch) CheckListener() error {
	if len(l.spec.Command) == 0 {
		return nil
	}
	number := l.ports[vars.Port].number
	own, foreign := l.process.Listeners(number)
	if !isPortTaken(own, foreign, len(l.spec.Teardown) > 0) {
		return nil
	}
	l.portTaken = true
	return fmt.Errorf("%w, %d, so it was not measured; an arm that starts a container needs a teardown",
		ErrForeignListener, number)
}

// isPortTaken: a container's listener is never among the launch's processes, and an arm that runs one has a teardown.
func isPortTaken(ownListeners, foreignListeners int, hasTeardown bool) bool {
	mayBeContainer := ownListeners == 0 && hasTeardown
	return foreignListeners > 0 && !mayBeContainer
}

// LogTail returns the end of the launch's output.
func (l *Launch) LogTail() []byte {
	if l.log == nil {
		return nil
	}
	return l.log.Tail()
}

// Stop ends the launch. Its error means that something is left, and the host is unfit for another.
func (l *Launch) Stop() ([]*pb.Notice, error) {
	defer l.Release()
	if l.log != nil {
		defer l.log.Close()
	}
	if l.process == nil {
		return nil, nil
	}
	outcome := l.process.Stop()
	var notices []*pb.Notice
	if outcome.Killed {
		notices = append(notices, finding.ServerKilled.Notice("the server did not stop on SIGTERM and was killed"))
	}
	if outcome.Teardown != "" {
		message := fmt.Sprintf("the teardown of arm %s %s", l.Arm.Name, outcome.Teardown)
		notices = append(notices, finding.TeardownFailed.Notice(message))
	}
	if outcome.Survivors {
		return notices, errors.New("a server's processes outlived SIGKILL")
	}
	for _, p := range l.ports {
		if !l.portTaken && !p.awaitClosed(portCloseTimeout) {
			return notices, fmt.Errorf("port %d still answers after its server was stopped", p.number)
		}
	}
	return notices, nil
}

// Release gives up the launch's ports.
func (l *Launch) Release() {
	for _, p := range l.ports {
		p.claim.Close()
	}
}
