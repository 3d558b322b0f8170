package clusters

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const (
	// programsVariable names the folder that the script install has filled.
	programsVariable = "ORCHESTRATOR_TEST_CLUSTERS"
	// insideVariable is set for the run inside a cluster.
	insideVariable = "INSIDE_TEST_CLUSTER"
	// startedFile is the first thing that this run writes. Whatever fails before it is the machine's fault.
	startedFile = "started"

	startLimit = 90 * time.Second
	// runLimit lets all three tests remove their clusters within the timeout that the manual gives to go test.
	runLimit = 6 * time.Minute
	// timeToExplain is kept for a test that is stuck to say where.
	timeToExplain = 20 * time.Second
)

// cluster is a folder beside this file.
type cluster struct {
	folder       string
	needsCgroups bool
}

// run runs a test's body inside the cluster. It skips if the cluster does not start, also in CI.
func (c cluster) run(t *testing.T, body func(user)) {
	t.Helper()
	if os.Getenv(insideVariable) != "" {
		u := user{t, os.Getenv("HOME")}
		u.write("../"+startedFile, "")
		body(u)
		return
	}
	Slow(t)
	c.skipUnlessPossible(t)
	// An interrupt must not end this process before it has removed the cluster.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	home, state := prepareHome(t), t.TempDir()
	output, err := c.runAgainInside(ctx, t, home, state)
	Must(t, ctx.Err())
	if !hasStarted(home) {
		logs, _ := exec.Command("sh", "-c", `tail -n 8 "$0"/log/*.log`, state).Output()
		t.Skipf("%s failed to start here, or took over %v: %v\n%s%s", c.folder, startLimit, err, output, logs)
	}
	t.Logf("\n%s", output)
	Must(t, err)
}

func (c cluster) skipUnlessPossible(t *testing.T) {
	t.Helper()
	unshare := exec.Command("unshare", "--mount", "--net", "--pid", "--fork", "true")
	if output, err := unshare.CombinedOutput(); err != nil {
		t.Skipf("a cluster needs root on Linux, with the right to make namespaces: %v: %s", err, output)
	}
	if !exists(filepath.Join(os.Getenv(programsVariable), "wanted")) {
		t.Skipf("the clusters' programs are not in $%s; .ci/install puts them there, on Debian 12", programsVariable)
	}
	if c.needsCgroups && !exists("/sys/fs/cgroup/memory/tasks") {
		t.Skipf("%s is set up for cgroup v1, which this machine does not have", c.folder)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func hasStarted(home string) bool { return exists(filepath.Join(home, startedFile)) }

func prepareHome(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	// The flags are the Dockerfile's, so that its build, which has no network, finds everything in the caches.
	prepare := exec.Command("bash", "-euo", "pipefail", "-c", `
		CGO_ENABLED=0 go build -trimpath -o "$0/bin/" ./cmd/orchestrator ./tests/actor
		mkdir "$0/clone"
		tar -c --exclude .git . | tar -x -C "$0/clone"`, home)
	prepare.Dir = "../.."
	if output, err := prepare.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return home
}

func (c cluster) runAgainInside(ctx context.Context, t *testing.T, home, state string) ([]byte, error) {
	t.Helper()
	var cgroups []string
	if c.needsCgroups {
		cgroups = makeCgroups(t)
	}
	self, err := os.Executable()
	Must(t, err)
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	command := exec.CommandContext(ctx, "./isolate", c.folder, self,
		"-test.v", "-test.run", "^"+t.Name()+"$", "-test.timeout", (runLimit - startLimit).String())
	// None of the user's variables goes in, since one may name a real cluster, controller or proxy.
	command.Env = append(goFolders(t),
		insideVariable+"=1", programsVariable+"="+os.Getenv(programsVariable), "CGROUPS="+strings.Join(cgroups, " "),
		"HOME="+home, "STATE="+state, "PATH="+home+"/bin:/usr/sbin:/usr/bin")
	giveUp := time.AfterFunc(startLimit, func() {
		if !hasStarted(home) {
			cancel()
		}
	})
	defer giveUp.Stop()
	return command.CombinedOutput()
}

// goFolders returns the variables with which an image's build finds this machine's Go.
func goFolders(t *testing.T) (variables []string) {
	t.Helper()
	for _, name := range []string{"GOROOT", "GOMODCACHE", "GOCACHE"} {
		value, err := exec.Command("go", "env", name).Output()
		Must(t, err)
		variables = append(variables, name+"="+strings.TrimSpace(string(value)))
	}
	return variables
}

// makeCgroups makes one below this process's in each v1 hierarchy, for the length of the test.
func makeCgroups(t *testing.T) (folders []string) {
	t.Helper()
	membership, err := os.ReadFile("/proc/self/cgroup")
	Must(t, err)
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy, parent := strings.TrimPrefix(fields[1], "name="), fields[2]
		if hierarchy == "" {
			continue
		}
		folder := filepath.Join("/sys/fs/cgroup", hierarchy, parent, fmt.Sprint("orchestrator-test-", os.Getpid()))
		if err := os.Mkdir(folder, 0o755); err != nil {
			t.Skipf("a cluster needs cgroups of its own: %v", err)
		}
		t.Cleanup(func() { Await(t, folder+" is removed", func() bool { return removeCgroup(folder) == nil }) })
		if err := configureCgroup(folder); err != nil {
			t.Skipf("a cluster needs cgroups of its own: %v", err)
		}
		folders = append(folders, folder)
	}
	return folders
}

func configureCgroup(folder string) error {
	// A new cpuset is empty, and takes no process.
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		if inherited, err := os.ReadFile(filepath.Join(folder, "..", name)); err == nil {
			if err := os.WriteFile(filepath.Join(folder, name), inherited, 0); err != nil {
				return err
			}
		}
	}
	// On busy cores, the daemons and pods together would get the time of a single process.
	if shares := filepath.Join(folder, "cpu.shares"); exists(shares) {
		return os.WriteFile(shares, []byte("10240"), 0)
	}
	return nil
}

// removeCgroup fails while a process is in the cgroup, or in one below it.
func removeCgroup(root string) error {
	var folders []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			folders = append(folders, path)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, folder := range slices.Backward(folders) {
		if err := os.Remove(folder); err != nil {
			return err
		}
	}
	return nil
}
