package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// rig is a user's folder and environment. When its test ends, no process that it led to may be left.
type rig struct {
	*testing.T
	dir string
	env []string
	// fleetAddress is empty while commands run a controller of their own.
	fleetAddress string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return newSerialRig(t)
}

// newSerialRig is for a test whose timings need the cores to themselves.
func newSerialRig(t *testing.T) *rig {
	t.Helper()
	// Plans name these two without a path.
	built(t, "actor")
	built(t, "orchestrator")

	r := &rig{T: t, dir: t.TempDir()}
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "ORCHESTRATOR_") {
			r.env = append(r.env, entry)
		}
	}
	r.setenv("PATH", binDir+":"+os.Getenv("PATH"))
	r.setenv("ACTOR_DIR", r.dir)
	r.setenv("ORCHESTRATOR_DATA", r.path("data"))
	r.setenv("CUDA_VISIBLE_DEVICES", "")
	r.setenv("GORACE", "atexit_sleep_ms=0")
	t.Cleanup(r.awaitNoProcess)
	return r
}

// setenv sets a variable for the processes that start from now on.
func (r *rig) setenv(name, value string) {
	r.env = append(r.env, name+"="+value)
}

// with gives a rig whose variables can be set without changing this one's.
func (r *rig) with(env ...string) *rig {
	own := *r
	own.env = slices.Concat(r.env, env)
	return &own
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// write returns the name, for use as an argument.
func (r *rig) write(name, content string) string {
	r.Helper()
	Must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	Must(r, os.WriteFile(r.path(name), []byte(content), 0o755))
	return name
}

// read returns nothing for a file that is not there.
func (r *rig) read(name string) string {
	r.Helper()
	content, err := os.ReadFile(r.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		Must(r, err)
	}
	return string(content)
}

// page reads a file of the repository.
func page(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repository, name))
	Must(t, err)
	return string(content)
}

// processes returns the command lines of the rig's descendants, by process id.
func (r *rig) processes() map[int]string {
	r.Helper()
	entries, err := os.ReadDir("/proc")
	Must(r, err)
	commands := map[int]string{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !r.ledTo("/proc/"+entry.Name()) {
			continue
		}
		command, err := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if err == nil {
			commands[pid] = strings.ReplaceAll(string(command), "\x00", " ")
		}
	}
	return commands
}

// ledTo knows a descendant by a variable that it inherits, or by its folder, since a supervisor has no variables.
// A fleet's agent shows neither to any user but root, and is known by its arguments.
func (r *rig) ledTo(procDir string) bool {
	folder, err := os.Readlink(procDir + "/cwd")
	if err != nil {
		arguments, err := os.ReadFile(procDir + "/cmdline")
		return err == nil && bytes.Contains(arguments, []byte(r.dir+"/"))
	}
	if folder == r.dir {
		return true
	}
	environment, err := os.ReadFile(procDir + "/environ")
	return err == nil && bytes.Contains(environment, []byte("ACTOR_DIR="+r.dir+"\x00"))
}

// running returns the command lines of the descendants that have a phrase in theirs.
func (r *rig) running(phrase string) (commands []string) {
	r.Helper()
	for _, command := range r.processes() {
		if strings.Contains(command, phrase) {
			commands = append(commands, command)
		}
	}
	return commands
}

func (r *rig) awaitNoProcess() {
	deadline := time.Now().Add(time.Minute)
	for time.Now().Before(deadline) {
		if len(r.processes()) == 0 {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	for pid, command := range r.processes() {
		r.Errorf("left running: %s", command)
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			r.Logf("killing it: %v", err)
		}
	}
}
