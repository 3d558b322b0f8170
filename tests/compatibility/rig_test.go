package compatibility

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const repository = "../.."

// release is the folder of a release's fixtures, with what they hold.
type release struct {
	fixtures                        string
	protocol, experiments, examples int
}

var (
	formatOne  = release{fixtures: "testdata/first-release", protocol: 1, experiments: 5, examples: 9}
	formatFour = release{fixtures: "testdata/format-4", protocol: 1, experiments: 6, examples: 23}
)

func forEachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	for _, each := range []release{formatOne, formatFour} {
		t.Run(filepath.Base(each.fixtures), func(t *testing.T) { test(t, each) })
	}
}

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "compatibility-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

func runIn(dir, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s", program, args, err, output)
	}
	return nil
}

var build = sync.OnceValue(func() error {
	// go test keeps a result until a folder that the test has read changes, and knows nothing of the build below.
	if err := filepath.WalkDir(repository, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}); err != nil {
		return err
	}
	return runIn(repository, "go", "build", "-o", binDir, "./cmd/orchestrator")
})

// rig is a folder with a copy of the fixtures, in which commands use the data folder data.
type rig struct {
	*testing.T
	dir string
	// env names the controller, once there is one.
	env []string
	// ids names the experiments in the data folder. Rich has finished; Spooled is in the agent's spool.
	ids struct{ Rich, Cancelled, Spooled string }
}

// newRig unpacks the named archives.
func newRig(t *testing.T, of release, archives ...string) *rig {
	t.Helper()
	t.Parallel()
	Must(t, build())
	r := &rig{T: t, dir: t.TempDir()}
	Must(t, os.CopyFS(r.dir, os.DirFS(of.fixtures)))
	for _, archive := range archives {
		Must(t, runIn(r.dir, "tar", "-xzf", archive+".tar.gz"))
	}
	r.decode(r.read("ids.json"), &r.ids)
	return r
}

func (r *rig) read(name string) string {
	r.Helper()
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	Must(r, err)
	return string(content)
}

func (r *rig) write(name, content string) {
	r.Helper()
	Must(r, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func (r *rig) decode(source string, into any) {
	r.Helper()
	Must(r, json.Unmarshal([]byte(source), into))
}

func (r *rig) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Minute)
	r.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = r.dir
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.Env = append(os.Environ(), "PATH="+binDir+":"+os.Getenv("PATH"), "ACTOR_DIR="+r.dir,
		"ORCHESTRATOR_DATA=data", "ORCHESTRATOR_CONTROLLER=", "ORCHESTRATOR_TOKEN=")
	command.Env = append(command.Env, r.env...)
	return command
}

func thisBuild() string { return filepath.Join(binDir, "orchestrator") }

// run returns what a program prints, which must succeed.
func (r *rig) run(program string, args ...string) string {
	r.Helper()
	command := r.command(program, args...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		r.Fatalf("%v: %v\n%.3000s\n%.3000s", args, err, stderr.String(), stdout)
	}
	return string(stdout)
}

// ok runs this build.
func (r *rig) ok(args ...string) string {
	r.Helper()
	return r.run(thisBuild(), args...)
}

// start runs a program until the test ends, with its output in the file of the given name.
func (r *rig) start(logName, program string, args ...string) {
	r.Helper()
	output, err := os.Create(filepath.Join(r.dir, logName))
	Must(r, err)
	defer output.Close()
	command := r.command(program, args...)
	command.Stdout = output
	command.Stderr = output
	Must(r, command.Start())
	r.Cleanup(func() { _ = command.Wait() })
}

// startController serves the data folder with this build.
func (r *rig) startController() {
	r.Helper()
	r.start("controller.log", thisBuild(), "controller", "--listen", "127.0.0.1:0")
	listening := regexp.MustCompile(`listening address=(\S+)`)
	Await(r, "the controller listens", func() bool { return listening.MatchString(r.read("controller.log")) })
	address := listening.FindStringSubmatch(r.read("controller.log"))[1]
	r.write("agent.token", r.ok("token", "create", "new-agent", "--role", "agent"))
	r.write("admin.token", r.ok("token", "create", "new-admin", "--role", "admin"))
	r.env = []string{"ORCHESTRATOR_CONTROLLER=" + address, "ORCHESTRATOR_TOKEN=admin.token"}
}

// startAgent uses the folder of the agent's name.
func (r *rig) startAgent(program, name string) {
	r.Helper()
	r.start(name+".log", program, "agent", "--token-file", "agent.token", "--data", name, "--name", name,
		"--gpus", "none")
}

// result is the part of an analysis that the tests compare.
type result struct {
	State, Verdict string
	Blocks         struct {
		Analyzed int
		Lost     int `json:"lost_attempts"`
	}
	Gates []struct{ Percent float64 }
	Lanes map[string]struct {
		Arms map[string]struct {
			Requests struct{ Completed int } `json:"measured_denominator"`
		}
	}
}

func (r *rig) result(source string) (parsed result) {
	r.Helper()
	r.decode(source, &parsed)
	return parsed
}

func countLines(text string) int { return strings.Count(text, "\n") }
