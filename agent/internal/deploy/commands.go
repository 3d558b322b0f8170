package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// commands is what an arm runs on the agent's host, with its variables filled in. It may be nothing.
type commands struct {
	record *pb.Launch
	// arm has its addresses and its key filled in. shownAddress is its url with secrets left as their names.
	arm          *pb.Arm
	shownAddress string

	// subject is what messages call the command.
	subject string
	site    Site
	spec    process.Spec
	ports   map[string]*port
	// portCloseTimeout is how long they may go on answering after the stop.
	portCloseTimeout time.Duration
	process          *process.Process
	log              *Log
	emit             func(*pb.Record)
	// The arm's hooks and globs.
	beforePhase, afterPhase, artifacts []string
	// artifactShare is this host's part of the launch's artifacts.
	artifactShare artifactShare
	// earlierFiles is by path.
	earlierFiles map[string]globbed
	// programPaths names the files that the launch was seen to run.
	programPaths []string
	// processName is that of a role's process.
	processName string
}

func (c *commands) Record() *pb.Launch      { return c.record }
func (c *commands) Endpoints() *pb.Arm      { return c.arm }
func (*commands) Replicas() []roles.Replica { return nil }

// start runs the setup and the command, and returns when the command has been started.
func (c *commands) start(ctx context.Context, emit func(*pb.Record)) error {
	c.emit = emit
	c.log = NewLog(c.site.Secrets, func(log *pb.Log) { emit(&pb.Record{Body: &pb.Record_Log{Log: log}}) })
	c.noteEarlierFiles()
	if len(c.spec.Setup)+len(c.spec.Command)+len(c.spec.Teardown) == 0 {
		return nil
	}
	if err := os.MkdirAll(c.scratch(), 0o700); err != nil {
		return hostsFault(err)
	}
	var err error
	c.process, err = c.supervise(c.spec)
	if err != nil {
		return err
	}
	select {
	case <-c.process.Started():
		return nil
	case <-c.process.Ended():
		return c.process.Why()
	case <-time.After(c.readyTimeout()):
		return timedOut{fmt.Errorf("the setup did not finish within ready_timeout, %s", c.readyTimeout())}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *commands) supervise(spec process.Spec) (*process.Process, error) {
	options := process.Options{
		Stdout: c.log, Stderr: c.log, Ledger: c.site.Ledger, Reveal: c.site.Secrets.Reveal, Locks: c.site.GPULock,
	}
	started, err := process.Start(spec, options)
	if err != nil {
		return nil, hostsFault(err)
	}
	return started, nil
}

// hostsFault marks an error that came before any of the arm's commands ran.
func hostsFault(err error) error {
	return cmp.Or(host.Shortage(err), fmt.Errorf("%w: %w", process.ErrSupervisor, err))
}

func (c *commands) Exited() <-chan struct{} {
	if c.process == nil {
		return nil
	}
	return c.process.Ended()
}

func (c *commands) Failure() error {
	select {
	case <-c.Exited():
	default:
		return nil
	}
	if logged := c.lastError(); logged != "" {
		return fmt.Errorf("%s of arm %s %w, after it logged: %s", c.subject, c.arm.Name, c.process.Why(), logged)
	}
	return fmt.Errorf("%s of arm %s %w", c.subject, c.arm.Name, c.process.Why())
}

func (c *commands) Evidence() Evidence {
	if c.log == nil {
		return Evidence{}
	}
	return Evidence{LogTail: c.log.Tail()}
}

// stop calls checkGone once the processes have ended, to find what else is left.
func (c *commands) stop(ctx context.Context, checkGone func() error) (stopped Stopped) {
	defer c.release()
	if c.log == nil {
		return stopped
	}
	defer c.clearScratch()
	if c.process != nil {
		stopped.Notices, stopped.Leftover = c.stopProcesses()
	}
	if c.process != nil && stopped.Leftover == nil {
		stopped.Leftover = checkGone()
	}
	c.log.Close()
	// The files of a launch that failed may say why. An interrupted one has no time for them.
	if len(c.artifacts) > 0 && !c.record.Discarded && ctx.Err() == nil {
		emit := func(piece *pb.Log) { c.emit(&pb.Record{Body: &pb.Record_Artifacts{Artifacts: piece}}) }
		stopped.Notices = append(stopped.Notices, c.sendArtifacts(emit)...)
	}
	stopped.Program = c.program()
	return stopped
}

func (c *commands) stopProcesses() (notices []*pb.Notice, leftover error) {
	outcome := c.process.Stop()
	if outcome.Killed {
		notices = append(notices, finding.ServerKilled.Notice(c.subject+" did not stop on SIGTERM and was killed"))
	}
	if outcome.Teardown != "" {
		message := fmt.Sprintf("the teardown of arm %s %s", c.arm.Name, outcome.Teardown)
		notices = append(notices, finding.TeardownFailed.Notice(message))
	}
	if outcome.Survivors {
		return notices, errors.New("a server's processes outlived SIGKILL")
	}
	return notices, nil
}

func (c *commands) awaitPortsClosed() error {
	for _, p := range c.ports {
		if !p.awaitClosed(c.portCloseTimeout) {
			return fmt.Errorf("port %d still answers after its server was stopped", p.number)
		}
	}
	return nil
}

// release gives up the launch's ports.
func (c *commands) release() {
	for _, p := range c.ports {
		p.release()
	}
}
