// Package node is one host's part of an attempt: the plan's files (files.go), the arms' builds (build.go), the GPUs
// (gpus.go, lend.go), what else runs there (watch.go), and whether the host excuses a failure (excuse.go).
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/build"
	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Agent is what a node needs of its agent.
type Agent struct {
	Host    *pb.Host
	Monitor *gpu.Monitor
	Secrets *deploy.Secrets
	Ledger  process.Ledger
	Builds  build.Cache
	// FilesDir is filled with the plan's files for the length of the attempt.
	FilesDir string
	// ScratchDir holds the launches' scratch folders.
	ScratchDir string
	// CheckDataDir fails if the agent's own folder is gone.
	CheckDataDir func() error
	// Fetch puts a file at a path.
	Fetch func(ctx context.Context, file *pb.File, path string) error
	Log   *slog.Logger
}

// Node is an agent's host for the length of one attempt.
type Node struct {
	Agent
	Assignment *pb.Assignment
	// Abort ends the node's context, for a cause that is no arm's.
	Abort context.CancelCauseFunc
	// Interruption is the order to stop, as against an abort.
	Interruption *host.Interruption

	site deploy.Site
	// builds is by arm.
	builds map[uint32]*build.Entry
	// idle is nil until a server has had GPUs.
	idle *gpu.Idle
	// followGPUs starts their readings, which go on until Close.
	followGPUs func() (stop func())
	// closers are called last to first.
	closers []func()

	mu sync.Mutex
	// unfit is why the agent should take no more work.
	unfit error
}

// New returns a node, and a context that ends with ctx or with an abort. The caller must call Close.
func New(ctx context.Context, assignment *pb.Assignment, agent Agent) (*Node, context.Context) {
	running, abort := context.WithCancelCause(ctx)
	interruption, stopWatching := host.WatchForInterruption(ctx)
	n := &Node{
		Agent: agent, Assignment: assignment, Abort: abort, Interruption: interruption,
		builds: map[uint32]*build.Entry{},
	}
	n.site = deploy.Site{
		Files: n.FilesDir, Dir: cmp.Or(assignment.LocalDir, n.FilesDir), Scratch: n.ScratchDir,
		Secrets: n.Secrets, Ledger: n.Ledger,
	}
	n.chooseGPUs()
	n.followGPUs = func() func() { return n.Monitor.Follow(running, n.loseToGPUs) }
	n.onClose(func() { abort(nil) })
	n.onClose(func() { stopWatching() })
	return n, running
}

func (n *Node) onClose(closer func()) { n.closers = append(n.closers, closer) }

// Open fetches the plan's files, and waits until no other block uses the GPUs.
func (n *Node) Open(ctx context.Context) error {
	n.onClose(n.clearFiles)
	n.onClose(func() { n.releaseBuilds(ctx) })
	if err := n.placeFiles(ctx); err != nil {
		return err
	}
	return n.useGPUs(ctx)
}

// Close gives up all that the attempt held.
func (n *Node) Close() {
	for _, closer := range slices.Backward(n.closers) {
		closer()
	}
}

// CheckSecrets fails if the plan needs one that the agent does not have.
func (n *Node) CheckSecrets() error {
	for _, name := range vars.Secrets(n.Assignment.Schedule) {
		if !slices.Contains(n.Secrets.Names(), name) {
			return fmt.Errorf("the plan needs the secret %[1]s, which this agent does not hand out; "+
				"start it with --secret %[1]s", name)
		}
	}
	return nil
}

// Site is where an arm is deployed, with its build and all the node's GPUs.
func (n *Node) Site(arm uint32) deploy.Site {
	site := n.site
	if entry := n.builds[arm]; entry != nil {
		site.BuildDir = entry.Folder
	}
	return site
}

// LeaveService makes this attempt the agent's last, until it is restored.
func (n *Node) LeaveService(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.unfit = cmp.Or(n.unfit, cause)
}

// Unfitness is why the agent should take no more work, or nil.
func (n *Node) Unfitness() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.unfit
}

// Shown masks a message before it shortens it, so that no cut leaves the start of a secret.
func (n *Node) Shown(message string) string { return text.Clip(n.Secrets.Mask(message), 1000) }
