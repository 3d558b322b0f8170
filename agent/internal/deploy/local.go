package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/setting"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrForeignListener means that some other process answers on the launch's port.
var ErrForeignListener = errors.New("a process outside the launch listens on its port")

// local is a deployment whose server the agent runs on its own host.
type local struct {
	*commands
	startup time.Duration
	// tree holds the server's processes, once their CPU time has been asked for.
	tree []int
	// hasTeardown is set where one will run after the server has been stopped.
	hasTeardown bool
	// portTaken is set once the port is known to be another's.
	portTaken bool
	// listensOutside is set where the only listener is outside the launch's processes, as a container's is. It is the
	// launch's own only if it came after the start and goes with the teardown.
	listensOutside bool
	startUp        *setting.StartUp
	// settings is set by Inspect.
	settings []*pb.Settings
}

func (s Site) prepareLocal(arm *pb.Arm) (Deployment, error) {
	if int(arm.Gpus) > len(s.GPUs) {
		return nil, fmt.Errorf("arm %s needs %s, and this agent owns %d",
			arm.Name, text.Count(arm.Gpus, "GPU"), len(s.GPUs))
	}
	if arm.Gpus > 0 {
		s.GPUs = s.GPUs[:arm.Gpus]
	}
	c, err := s.fill(arm, vars.Reference(urlVariable))
	if err != nil {
		return nil, err
	}
	return &local{commands: c, hasTeardown: len(arm.Teardown) > 0}, nil
}

func (l *local) GPUs() []*pb.Gpu { return l.site.GPUs }
func (l *local) port() *port     { return l.ports[vars.Port] }

func (l *local) Start(ctx context.Context, checks Checks, emit func(*pb.Record)) error {
	if err := l.startOnFreePort(ctx, emit); err != nil {
		return err
	}
	began := time.Now()
	ctx, cancel := WhileRunning(ctx, l.Exited())
	defer cancel()
	wait := l.readiness(checks)
	wait.answered = l.checkListener
	served, err := wait.await(ctx)
	l.startup = served.Sub(began)
	return err
}

func (l *local) startOnFreePort(ctx context.Context, emit func(*pb.Record)) error {
	if l.port().answers() {
		return l.refusePort("so it was not started")
	}
	if err := l.start(ctx, emit); err != nil {
		return err
	}
	l.startUp = setting.WatchStartUp(l.process.Tree)
	return nil
}

func (l *local) MarkReady(ready *pb.Ready) {
	ready.StartupUs = new(l.startup.Microseconds())
	l.markReady()
}

func (l *local) markReady() {
	l.startUp.Stop()
	l.forgetErrors()
}

// CPUTime lists the processes once, which takes long.
func (l *local) CPUTime() (time.Duration, bool) {
	if l.tree == nil {
		l.tree = l.process.Tree()
	}
	return process.CPUTime(l.tree)
}

func (l *local) Inspect() error {
	err := l.checkListener()
	l.noteSettings(l.noteProgram())
	return err
}

func (l *local) checkListener() error {
	own, outside := l.process.Listeners(l.port().number)
	switch {
	case outside == 0:
		return nil
	case own > 0:
		return l.refusePort("so it was not measured")
	case !l.hasTeardown:
		// Even if it is the arm's, nothing would stop it once the agent was killed.
		return l.refusePort("so it was not measured; an arm that starts a container needs a teardown")
	}
	l.listensOutside = true
	return nil
}

func (l *local) refusePort(consequence string) error {
	l.portTaken = true
	return fmt.Errorf("%w, %d, %s", ErrForeignListener, l.port().number, consequence)
}

func (l *local) AwaitExit(timeout time.Duration) {
	select {
	case <-l.Exited():
	case <-time.After(timeout):
	}
}

func (l *local) Stop(ctx context.Context) Stopped {
	l.startUp.Stop()
	var unproven error
	stopped := l.stop(ctx, func() error {
		if l.portTaken {
			return nil
		}
		err := l.awaitPortsClosed()
		if l.listensOutside && l.port().answers() {
			unproven = l.refusePort("and outlived the teardown, so it may be another's, and its figures do not count")
		}
		return err
	})
	stopped.Unproven = unproven
	stopped.Settings = l.settings
	return stopped
}
