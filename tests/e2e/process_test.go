package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// output can be read while it is written.
type output struct {
	mu      sync.Mutex
	content bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.content.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.content.String()
}

// process is a command of the rig's.
type process struct {
	*exec.Cmd
	rig    *rig
	stdout output
	stderr output
	ended  chan struct{}
}

// start runs the product, until the test ends at most.
func (r *rig) start(args ...string) *process {
	r.Helper()
	return r.startProgram(built(r.T, "orchestrator"), args...)
}

func (r *rig) startProgram(program string, args ...string) *process {
	r.Helper()
	p := &process{Cmd: exec.Command(program, args...), rig: r, ended: make(chan struct{})}
	p.Dir = r.dir
	p.Env = r.env
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	Must(r, p.Start())
	go func() {
		defer close(p.ended)
		// How it ended is in ProcessState.
		_ = p.Wait()
	}()
	r.Cleanup(func() {
		p.kill()
		p.checkNoRaceOrPanic()
	})
	return p
}

func (p *process) checkNoRaceOrPanic() {
	stderr := p.stderr.String()
	if strings.Contains(stderr, "DATA RACE") || strings.Contains(stderr, "\ngoroutine 1 [") {
		p.rig.Errorf("%v:\n%s", p.Args[1:], stderr)
	}
}

func (p *process) signal(signal syscall.Signal) {
	err := p.Process.Signal(signal)
	if !errors.Is(err, os.ErrProcessDone) {
		Must(p.rig, err)
	}
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) awaitEnd() {
	select {
	case <-p.ended:
	case <-time.After(HangTimeout(p.rig)):
		// It hangs, and this makes it show its stacks.
		p.signal(syscall.SIGQUIT)
		<-p.ended
	}
}

// exits waits for the process to end with a code.
func (p *process) exits(code int) *process {
	p.rig.Helper()
	p.awaitEnd()
	if p.ProcessState.ExitCode() != code {
		p.rig.Fatalf("%v: %v, want exit status %d\n%.5000s\n%s", p.Args[1:], p.ProcessState, code, &p.stdout, &p.stderr)
	}
	return p
}

// awaitOutput waits until the process has printed a match of a pattern, and returns the match's last group.
func (p *process) awaitOutput(pattern string) string {
	p.rig.Helper()
	wanted := regexp.MustCompile(pattern)
	Await(p.rig, "it prints "+pattern, func() bool { return p.hasEnded() || wanted.MatchString(p.all()) })
	match := wanted.FindStringSubmatch(p.all())
	if match == nil {
		p.rig.Fatalf("%v ended without printing %q:\n%s", p.Args[1:], pattern, p.all())
	}
	return match[len(match)-1]
}

func (p *process) all() string { return p.stdout.String() + p.stderr.String() }

// document reads the analysis that the process printed.
func (p *process) document() *document.Document {
	p.rig.Helper()
	d := &document.Document{}
	if err := json.Unmarshal([]byte(p.stdout.String()), d); err != nil {
		p.rig.Fatalf("%v printed no analysis: %v\n%.5000s", p.Args[1:], err, p.all())
	}
	return d
}
