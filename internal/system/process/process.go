// Package process runs servers and plugins so that nothing of them outlives their owner.
//
// Each launch gets a supervisor: this same binary, started under another name. It adopts every orphan below it, and
// kills the whole tree when its pipe from the owner closes, which happens however the owner dies.
package process

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Spec describes one launch.
type Spec struct {
	Setup    []string
	Command  []string
	Teardown []string
	Env      []string
	Dir      string
	// StopTimeout is the time from SIGTERM to SIGKILL.
	StopTimeout time.Duration
}

// Options says what the owner wants of a launch.
type Options struct {
	// Stdout and Stderr may be the same writer, which then gets the output in the order in which it was written.
	Stdout, Stderr io.Writer
	// Ledger notes the launch on disk, in case the owner and the supervisor die together. It may be empty.
	Ledger Ledger
	// Reveal fills secrets into the words of the spec, which goes into the ledger without them. It may be nil.
	Reveal func(string) string
	// Locks are kept open by the supervisor until its clean-up is done, even if the owner dies. The commands get none.
	Locks []*os.File
}

// Outcome says how the clean-up went.
type Outcome struct {
	// Killed is set when SIGTERM was not enough.
	Killed bool
	// Teardown says how the teardown failed, if it did.
	Teardown string
	// Survivors is set when not even SIGKILL emptied the tree.
	Survivors bool
}

// ErrSupervisor means that the launch ended for a reason that is the host's, not the command's.
var ErrSupervisor = errors.New("the launch's supervisor was stopped from outside")

// event is a line from the supervisor.
type event struct {
	Started     bool
	Ended       *Exit
	Interrupted bool
	Outcome     *Outcome
}

// Process is a supervised launch.
type Process struct {
	supervisor *exec.Cmd
	control    io.WriteCloser
	entry      *entry
	options    Options

	started, ended, gone chan struct{}
	why                  error
	outcome              *Outcome
	stop                 func() Outcome
}

// Start runs the setup and then the command. The caller must call Stop.
func Start(spec Spec, options Options) (*Process, error) {
	id := rand.Text()
	spec.Env = append(slices.Clone(spec.Env), marker(id))
	entry, err := options.Ledger.note(id, spec)
	if err != nil {
		return nil, err
	}
	p := &Process{
		entry: entry, options: options,
		started: make(chan struct{}), ended: make(chan struct{}), gone: make(chan struct{}),
	}
	p.stop = sync.OnceValue(p.stopOnce)
	events, err := p.startSupervisor()
	if err != nil {
		entry.erase()
		return nil, fmt.Errorf("starting a supervisor: %w", err)
	}
	go p.follow(events)
	// A supervisor that is already gone shows as the end of its events.
	_ = json.NewEncoder(p.control).Encode(orders{
		Spec: spec.revealed(options.Reveal), LedgerPath: entry.path, Locks: len(options.Locks),
		OneOutput: options.Stdout == options.Stderr,
	})
	return p, nil
}

func (p *Process) startSupervisor() (*os.File, error) {
	events, eventWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer eventWriter.Close()
	p.supervisor = &exec.Cmd{
		Path: ownBinary(), Args: []string{supervisorName}, Env: []string{"GOMAXPROCS=1"},
		Stdout: p.options.Stdout, Stderr: p.options.Stderr,
		ExtraFiles: append([]*os.File{eventWriter, p.entry.file}, p.options.Locks...),
		// In a session of its own, the tree does not hear the terminal's Ctrl-C.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	p.control, err = p.supervisor.StdinPipe()
	if err == nil {
		err = p.supervisor.Start()
	}
	if err != nil {
		events.Close()
		return nil, err
	}
	return events, nil
}

// follow takes the supervisor's events until it is gone.
func (p *Process) follow(events *os.File) {
	defer close(p.gone)
	defer events.Close()
	defer p.end(ErrSupervisor)
	decoder := json.NewDecoder(events)
	for {
		var e event
		if err := decoder.Decode(&e); err != nil {
			return
		}
		switch {
		case e.Started:
			close(p.started)
		case e.Interrupted:
			p.end(ErrSupervisor)
		case e.Ended != nil:
			p.end(e.Ended)
		default:
			p.outcome = e.Outcome
		}
	}
}

// end keeps the first reason.
func (p *Process) end(why error) {
	if p.why == nil {
		p.why = why
		close(p.ended)
	}
}

// Started is closed once the setup is done and the command is running.
func (p *Process) Started() <-chan struct{} { return p.started }

// Ended is closed when the setup fails or the command exits.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Why waits for Ended and returns the reason: an *Exit, or ErrSupervisor.
func (p *Process) Why() error {
	<-p.ended
	return p.why
}

// Tree lists the ids of the launch's processes. It is empty on a system that cannot tell.
func (p *Process) Tree() []int { return descendants(p.supervisor.Process.Pid) }

// Stop ends the tree and runs the teardown. It returns once all output has been written.
func (p *Process) Stop() Outcome { return p.stop() }

func (p *Process) stopOnce() Outcome {
	// However the supervisor went, the lack of an outcome shows that its work is not done.
	_, _ = io.WriteString(p.control, stopOrder)
	<-p.gone
	_ = p.supervisor.Wait()
	if p.outcome != nil {
		p.entry.erase()
		return *p.outcome
	}
	return p.entry.clear(p.options)
}

func (s Spec) revealed(reveal func(string) string) Spec {
	if reveal == nil {
		return s
	}
	revealAll := func(words []string) []string {
		var revealed []string
		for _, word := range words {
			revealed = append(revealed, reveal(word))
		}
		return revealed
	}
	s.Setup = revealAll(s.Setup)
	s.Command = revealAll(s.Command)
	s.Teardown = revealAll(s.Teardown)
	s.Env = revealAll(s.Env)
	s.Dir = reveal(s.Dir)
	return s
}

// Environ returns this process's environment without the product's own settings, which include its token, and
// without the named variables.
func Environ(without ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(without, name) || slices.Contains(ownVariables, name)
	})
}

var ownVariables = []string{
	"ORCHESTRATOR_TOKEN", "ORCHESTRATOR_CONTROLLER", "ORCHESTRATOR_DATA", "ORCHESTRATOR_WEBHOOK",
}

// marker is an environment entry by which a tree can be found after its supervisor has died.
func marker(id string) string { return MarkerPrefix + id + "=1" }

// MarkerPrefix starts the name of that entry.
const MarkerPrefix = "ORCHESTRATOR_LAUNCH_"

// Image is what one process runs.
type Image struct {
	PID, Parent     int
	Executable, Dir string
	Arguments       []string
	Environment     []string
	// CPUs counts those that it may run on.
	CPUs, Nice int
	// Libraries are the files that it has mapped as code.
	Libraries []string
}
