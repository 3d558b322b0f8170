package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// rig is a user's folder and environment. When its test ends, no process that it led to may be left.
type rig struct {
	*testing.T
	dir string
	env []string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return newSerialRig(t)
}

func newSerialRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{T: t, dir: t.TempDir()}
	r.env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ORCHESTRATOR_") }),
		"ACTOR_DIR="+r.dir, "ORCHESTRATOR_DATA="+r.path("data"), "CUDA_VISIBLE_DEVICES=", "GORACE=atexit_sleep_ms=0",
		"PATH="+filepath.Dir(built(t, "orchestrator"))+":"+os.Getenv("PATH"))
	t.Cleanup(r.awaitNoProcess)
	return r
}

// processes finds the rig's descendants by a variable that they inherit, or by their folder: a supervisor has no variables.
func (r *rig) processes() map[int]string {
	found := map[int]string{}
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		folder, _ := os.Readlink(filepath.Join(filepath.Dir(path), "cwd"))
		if content, _ := os.ReadFile(path); folder == r.dir || bytes.Contains(content, []byte("ACTOR_DIR="+r.dir+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			found[pid] = strings.ReplaceAll(string(command), "\x00", " ")
		}
	}
	return found
}

func (r *rig) running(phrase string) (pids []int) {
	for pid, command := range r.processes() {
		if strings.Contains(command, phrase) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (r *rig) awaitNoProcess() {
	for began := time.Now(); len(r.processes()) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			for pid, command := range r.processes() {
				r.Errorf("left running: %s", command)
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			return
		}
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, content string) string {
	r.Helper()
	Must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	Must(r, os.WriteFile(r.path(name), []byte(content), 0o755))
	return name
}

// read returns nothing for a file that is not there.
func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.path(name))
	return string(content)
}

func (r *rig) plan(format string, args ...any) string {
	r.Helper()
	return r.write("plan.yaml", "version: 1\n"+fmt.Sprintf(format, args...))
}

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
	rig            *rig
	stdout, stderr output
	ended          chan struct{}
}

func (r *rig) start(args ...string) *process {
	r.Helper()
	return r.startProgram(built(r.T, "orchestrator"), args...)
}

func (r *rig) startProgram(program string, args ...string) *process {
	r.Helper()
	p := &process{Cmd: exec.Command(program, args...), rig: r, ended: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = r.dir, r.env, &p.stdout, &p.stderr
	Must(r, p.Start())
	go func() {
		defer close(p.ended)
		_ = p.Wait()
	}()
	r.Cleanup(func() {
		if p.kill(); strings.Contains(p.stderr.String(), "DATA RACE") || strings.Contains(p.stderr.String(), "\ngoroutine 1 [") {
			r.Errorf("%v:\n%s", args, p.stderr.String())
		}
	})
	return p
}

func (p *process) signal(signal syscall.Signal) {
	if err := p.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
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

// exits waits for the process to end with one of the codes.
func (p *process) exits(codes ...int) *process {
	p.rig.Helper()
	select {
	case <-p.ended:
	case <-time.After(8 * time.Minute):
		p.signal(syscall.SIGQUIT)
		<-p.ended
	}
	if !slices.Contains(codes, p.ProcessState.ExitCode()) {
		p.rig.Fatalf("%v: %v, want exit %v\n%.5000s\n%s", p.Args[1:], p.ProcessState, codes, p.stdout.String(), p.stderr.String())
	}
	return p
}

func (p *process) all() string { return p.stdout.String() + p.stderr.String() }

func (p *process) document() (d *analysis.Document) {
	p.rig.Helper()
	Must(p.rig, json.Unmarshal([]byte(p.stdout.String()), &d))
	return d
}

// ok runs a command that must succeed, and returns what it printed.
func (r *rig) ok(args ...string) string {
	r.Helper()
	return r.start(args...).exits(0).stdout.String()
}

func (r *rig) fails(code int, args ...string) string {
	r.Helper()
	return r.start(args...).exits(code).all()
}

func (r *rig) submit(code int, args ...string) *analysis.Document {
	r.Helper()
	return r.start(append([]string{"submit", "--json"}, args...)...).exits(code).document()
}

// status is nil while there is no experiment.
func (r *rig) status(id string) *pb.Status {
	r.Helper()
	p, status := r.start("status", id, "--json").exits(0, 2), &pb.Status{}
	if p.ProcessState.ExitCode() != 0 {
		return nil
	}
	Must(r, protojson.Unmarshal([]byte(p.stdout.String()), status))
	return status
}

// awaitRows waits until an open attempt of the latest experiment has stored a row, and returns it.
func (r *rig) awaitRows(block uint32) (found *pb.Attempt) {
	r.Helper()
	Await(r, "a block has rows", func() bool {
		for _, a := range r.status("latest").GetAttempts() {
			if a.Key.Block == block && a.State == pb.AttemptState_ATTEMPT_STATE_RUNNING && a.Progress.GetRows() > 0 {
				found = a
			}
		}
		return found != nil
	})
	return found
}

// row is what the tests read of an exported row.
type row struct {
	Lane, Incarnation, Arm, Phase, Error, Answer, Category string
	CaseID                                                 string `json:"case_id"`
	Block, Attempt, Turn, Round                            int
	OK, Counted                                            bool
	Passed                                                 *bool
	Start, E2E                                             float64
	TTFT, Lateness                                         *float64
	ServerTTFT                                             *float64 `json:"server_ttft"`
	PromptTokens                                           *int     `json:"prompt_tokens"`
	CompletionTokens                                       *int     `json:"completion_tokens"`
	CachedTokens                                           *int     `json:"cached_tokens"`
	TokenIDs                                               []int    `json:"token_ids"`
	RequestSHA256                                          string   `json:"request_sha256"`
	Counters                                               map[string]float64
}

func (r *rig) rows(args ...string) (rows []row) {
	r.Helper()
	for line := range strings.Lines(r.ok(append([]string{"export"}, args...)...)) {
		rows = append(rows, row{})
		Must(r, json.Unmarshal([]byte(line), &rows[len(rows)-1]))
	}
	return rows
}

const sim = "${orchestrator} sim --port ${port} --ttft 2ms --token-gap 1ms"

// tiny is a lane that takes no time.
const tiny = "{name: tiny, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}, requests: 3}"
