// Package launch starts one arm with its ports, GPUs and secrets, and confirms that nothing of it is left afterwards.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	readyPoll        = 10 * time.Millisecond
	portCloseTimeout = 10 * time.Second
)

// Site is what a block's launches share.
type Site struct {
	// Files holds the files that travelled, and Dir is the default working folder.
	Files, Dir string
	GPUs       []*pb.Gpu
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
	log     *log
	foreign bool
}

// Prepare reserves ports and fills in variables. The caller must call Stop, or Release if it starts nothing.
func (s Site) Prepare(arm *pb.Arm) (*Launch, error) {
	l := &Launch{
		site: s, ports: map[string]port{}, Arm: proto.CloneOf(arm),
		Record: &pb.Launch{UnixUs: time.Now().UnixMicro(), LaunchId: strings.ToLower(rand.Text()), Env: map[string]string{}},
	}
	var failure error
	fill := func(text string) string {
		return vars.ExpandPartly(text, func(name string) string {
			value, err := l.variable(name)
			failure = cmp.Or(failure, err)
			return value
		})
	}
	fillAll := func(words []string, then func(string) string) (filled []string) {
		for _, word := range words {
			filled = append(filled, then(fill(word)))
		}
		return filled
	}
	keep := func(word string) string { return word }
	shown := func(word string) string { return vars.Expand(word, vars.Reference) }

	l.spec = process.Spec{
		Setup: fillAll(arm.Setup, keep), Command: fillAll(arm.Command, keep), Teardown: fillAll(arm.Teardown, keep),
		Dir: fill(arm.Dir), StopTimeout: time.Duration(arm.StopTimeoutUs) * time.Microsecond,
	}
	if !filepath.IsAbs(l.spec.Dir) {
		l.spec.Dir = filepath.Join(escape(s.Dir), l.spec.Dir)
	}
	for _, entry := range process.Environ(s.Secrets.Names()...) {
		l.spec.Env = append(l.spec.Env, escape(entry))
	}
	env := map[string]string{}
	if len(s.GPUs) > 0 || s.HideGPUs {
		// Indices, since some engines cannot read UUIDs; in bus order, since that is nvidia-smi's.
		env["CUDA_VISIBLE_DEVICES"], env["CUDA_DEVICE_ORDER"] = gpu.Indices(s.GPUs), "PCI_BUS_ID"
	}
	maps.Copy(env, arm.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		l.spec.Env = append(l.spec.Env, name+"="+fill(env[name]))
		l.Record.Env[name] = shown(fill(env[name]))
	}
	address := fill(cmp.Or(arm.Url, "http://127.0.0.1:"+vars.Reference(vars.Port)))
	if l.Record.Command = fillAll(arm.Command, shown); arm.Url != "" {
		l.Record.Url = shown(address)
	}
	l.Arm.Url, l.Arm.Metrics = s.Secrets.Reveal(address), fillAll(arm.Metrics, s.Secrets.Reveal)
	l.Arm.Ready, l.Arm.ApiKey = s.Secrets.Reveal(fill(arm.Ready)), s.Secrets.Reveal(fill(arm.ApiKey))
	if failure != nil {
		l.Release()
		return nil, failure
	}
	return l, nil
}

// escape keeps text from being read as a variable when the secrets are filled in.
func escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func (l *Launch) variable(name string) (string, error) {
	switch {
	case name == vars.GPUs:
		return gpu.Indices(l.site.GPUs), nil
	case name == vars.LaunchID:
		return l.Record.LaunchId, nil
	case name == vars.Files:
		return escape(l.site.Files), nil
	case name == vars.Orchestrator:
		path, err := os.Executable()
		return escape(path), err
	case strings.HasPrefix(name, vars.SecretPrefix):
		return vars.Reference(name), nil
	}
	if _, ok := l.ports[name]; !ok {
		reserved, err := reservePort()
		if err != nil {
			return "", err
		}
		l.ports[name] = reserved
	}
	return strconv.Itoa(l.ports[name].number), nil
}

// Start runs the setup and the command, and returns when the command has been started.
func (l *Launch) Start(ctx context.Context, emit func(*pb.Log)) (err error) {
	if len(l.spec.Setup)+len(l.spec.Command)+len(l.spec.Teardown) == 0 {
		return nil
	}
	l.log = newLog(l.site.Secrets, emit)
	options := process.Options{Stdout: l.log, Stderr: l.log, Ledger: l.site.Ledger, Reveal: l.site.Secrets.Reveal}
	if l.process, err = process.Start(l.spec, options); err != nil {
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

// AwaitReady asks the server until it is ready.
func (l *Launch) AwaitReady(ctx context.Context, server *engine.Server) error {
	timeout := time.Duration(l.Arm.ReadyTimeoutUs) * time.Microsecond
	// Nothing that we did is making a server that was already running load a model.
	if l.process == nil {
		timeout = min(timeout, 10*time.Second)
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for last := errors.New("it gave no answer"); ; time.Sleep(readyPoll) {
		switch err := server.CheckReady(waiting); {
		case err == nil || errors.Is(err, engine.ErrUnauthorized):
			return cmp.Or(l.CheckListener(), err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case waiting.Err() != nil:
			return timedOut{fmt.Errorf("the server was not ready within %s: %w", timeout, last)}
		default:
			last = err
		}
	}
}

// ErrForeignListener means that some other process answers on the launch's port.
var ErrForeignListener = errors.New("a process outside the launch listens on its port")

// CheckListener makes sure that the server which answers is the one that was launched. A container's listener is never
// among the launch's processes; an arm that runs one has a teardown.
func (l *Launch) CheckListener() error {
	if len(l.spec.Command) == 0 {
		return nil
	}
	number := l.ports[vars.Port].number
	if own, foreign := l.process.Listeners(number); foreign > 0 && (own > 0 || len(l.spec.Teardown) == 0) {
		l.foreign = true
		return fmt.Errorf("%w, %d, so it was not measured; an arm that starts a container needs a teardown", ErrForeignListener, number)
	}
	return nil
}

// LogTail returns the end of the launch's output.
func (l *Launch) LogTail() []byte {
	if l.log == nil {
		return nil
	}
	return l.log.tail.Bytes()
}

// Stop ends the launch. Its error means that something is left, and the host is unfit for another.
func (l *Launch) Stop() ([]*pb.Notice, error) {
	defer l.Release()
	if l.process == nil {
		return nil, nil
	}
	outcome := l.process.Stop()
	l.log.close()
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
		if !l.foreign && !p.awaitClosed(portCloseTimeout) {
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
