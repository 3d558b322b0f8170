//go:build linux

package process

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const childWord = "child"

// TestMain lets the test binary play a child. One that stays prints a number once it is ready.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != childWord {
		os.Exit(m.Run())
	}
	number := os.Getpid()
	switch os.Args[2] {
	case "deaf":
		signal.Ignore(syscall.SIGTERM)
	case "daemonize":
		worker := exec.Command(os.Args[0], childWord, "deaf")
		worker.Stdout = os.Stdout
		worker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := worker.Start(); err != nil {
			panic(err)
		}
		time.Sleep(time.Hour)
	case "listen":
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		defer listener.Close()
		number = listener.Addr().(*net.TCPAddr).Port
	}
	fmt.Println(number)
	time.Sleep(time.Hour)
}

func child(t *testing.T, habit string) []string {
	path, err := os.Executable()
	Must(t, err)
	return []string{path, childWord, habit}
}

func shell(script string) []string { return []string{"/bin/sh", "-c", script} }

// launch is a process with its output and its ledger.
type launch struct {
	*Process
	output *Tail
	ledger Ledger
}

func start(t *testing.T, spec Spec) launch {
	t.Helper()
	l := launch{output: &Tail{Size: 4096}, ledger: Ledger(t.TempDir())}
	var err error
	l.Process, err = Start(spec, Options{Stdout: l.output, Stderr: l.output, Ledger: l.ledger, Reveal: reveal})
	Must(t, err)
	t.Cleanup(func() { l.Stop() })
	return l
}

func reveal(word string) string { return strings.ReplaceAll(word, "SECRET", "hunter2") }

func (l launch) awaitNumber(t *testing.T) int {
	t.Helper()
	Await(t, "the child is ready", func() bool { return len(l.output.Bytes()) > 0 })
	number, err := strconv.Atoi(strings.TrimSpace(string(l.output.Bytes())))
	Must(t, err)
	return number
}

func (l launch) entries(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(string(l.ledger), "*"))
	Must(t, err)
	return paths
}

// isRunning is false for a zombie, which has no command line.
func isRunning(pid int) bool {
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && len(command) > 0
}

func TestBothStreamsKeepTheirOrderInOneLog(t *testing.T) {
	var got, want strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&want, "out %d\nerr %[1]d\n", i)
	}
	script := `i=0; while [ $i -lt 2000 ]; do echo out $i; echo err $i >&2; i=$((i+1)); done`
	p, err := Start(Spec{Command: shell(script)}, Options{Stdout: &got, Stderr: &got})
	Must(t, err)
	<-p.Ended()
	p.Stop()
	Equal(t, "in order", got.String() == want.String(), true)
}

func TestHowALaunchEnded(t *testing.T) {
	for _, c := range []struct {
		spec             Spec
		says             string
		faulted, orderly bool
	}{
		{Spec{Command: shell("exit 0")}, "exited with status 0", false, true},
		{Spec{Command: shell("exit 1")}, "exited with status 1", false, false},
		{Spec{Command: shell("kill $$")}, "signal 15", false, true},
		{Spec{Command: shell("kill -KILL $$")}, "signal 9", false, false},
		{Spec{Command: shell("ulimit -c 0; kill -SEGV $$")}, "segmentation fault", true, false},
		{Spec{Command: shell("exit 139")}, "exited with status 139", true, false},
		{Spec{Command: shell("exit 143")}, "exited with status 143", false, true},
		{Spec{Setup: shell("exit 2"), Command: shell("exit 0")}, "its setup exited with status 2", false, false},
		{Spec{Command: []string{"/absent"}}, "could not start", false, false},
		{Spec{Command: shell("exit 0"), Dir: "/absent"}, "working folder", false, false},
	} {
		began := time.Now()
		why := start(t, c.spec).Why()
		exit, ok := errors.AsType[*Exit](why)
		if !ok {
			t.Fatalf("%v: got %v, want an exit", c.spec, why)
		}
		Says(t, exit.Message, c.says)
		Equal(t, c.says+": faulted", exit.Faulted(), c.faulted)
		Equal(t, c.says+": orderly", exit.Orderly(), c.orderly)
		Equal(t, c.says+": timed after the start", exit.At.After(began), true)
	}
}

func TestTheErrorNumberOfAFailedStartReachesTheOwner(t *testing.T) {
	why := start(t, Spec{Command: []string{"/absent"}}).Why()
	Equal(t, fmt.Sprint(why, " is ENOENT"), errors.Is(why, syscall.ENOENT), true)
}

func TestATeardownRunsInAnEmptyFolderWhenItsOwnIsDeleted(t *testing.T) {
	dir := t.TempDir()
	l := start(t, Spec{Command: child(t, "plain"), Teardown: shell(`echo "holds [$(ls -A)]"`), Dir: dir})
	l.awaitNumber(t)
	Must(t, os.Remove(dir))
	Equal(t, "how it failed", l.Stop().Teardown, "")
	Says(t, string(l.output.Bytes()), "holds []")
}

func TestAStopLeavesNothing(t *testing.T) {
	for habit, c := range map[string]struct {
		stopTimeout time.Duration
		killed      bool
	}{
		"polite":    {time.Minute, false},
		"deaf":      {20 * time.Millisecond, true},
		"daemonize": {20 * time.Millisecond, true},
	} {
		teardown := shell("echo SECRET; exit 4")
		l := start(t, Spec{Command: child(t, habit), Teardown: teardown, StopTimeout: c.stopTimeout})
		pid := l.awaitNumber(t)
		noted, err := os.ReadFile(l.entries(t)[0])
		Must(t, err)
		Omits(t, string(noted), "hunter2")

		Equal(t, habit, l.Stop(), Outcome{Killed: c.killed, Teardown: "exited with status 4"})
		Equal(t, habit+" is running", isRunning(pid), false)
		Equal(t, habit+": entries left", len(l.entries(t)), 0)
		Says(t, string(l.output.Bytes()), "hunter2")
	}
}

func TestATreeEndsWithItsOwnerOrItsSupervisor(t *testing.T) {
	for name, strike := range map[string]func(launch) error{
		"the owner's pipe closes":      func(l launch) error { return l.control.Close() },
		"the supervisor is terminated": func(l launch) error { return l.supervisor.Process.Signal(syscall.SIGTERM) },
		"the supervisor is killed":     func(l launch) error { return l.supervisor.Process.Kill() },
	} {
		l := start(t, Spec{Command: child(t, "daemonize"), Teardown: shell("echo torn down")})
		pid := l.awaitNumber(t)
		Must(t, strike(l))
		Equal(t, name, l.Why(), ErrSupervisor)
		Equal(t, name, l.Stop(), Outcome{Killed: true})
		Await(t, "the worker is gone after "+name, func() bool { return !isRunning(pid) })
		Equal(t, name+": teardowns", strings.Count(string(l.output.Bytes()), "torn down"), 1)
	}
}

func TestALockOutlastsItsOwnerUntilTheTeardownIsDone(t *testing.T) {
	dir := t.TempDir()
	released, lock, err := os.Pipe()
	Must(t, err)
	defer released.Close()
	output := &Tail{Size: 100}
	p, err := Start(Spec{
		Command: shell("[ -e /proc/$$/fd/5 ] && echo inherited || echo up; exec sleep 600"), Dir: dir,
		Teardown: shell("sleep 0.1; touch torn-down"),
	}, Options{Stdout: output, Locks: []*os.File{lock}})
	Must(t, err)
	defer p.Stop()
	Await(t, "the command is up", func() bool { return len(output.Bytes()) > 0 })
	Equal(t, "its output", string(output.Bytes()), "up\n")

	Must(t, errors.Join(lock.Close(), p.control.Close()))
	_, err = io.ReadAll(released)
	Must(t, err)
	_, err = os.Stat(filepath.Join(dir, "torn-down"))
	Must(t, err)
}

func TestALaterOwnerClearsWhatBothLeft(t *testing.T) {
	l := start(t, Spec{Command: child(t, "daemonize"), Teardown: shell("echo $WORD"), Env: []string{"WORD=SECRET"}})
	pid := l.awaitNumber(t)
	Must(t, l.supervisor.Process.Kill())
	Must(t, l.entry.file.Close())
	Must(t, os.WriteFile(filepath.Join(string(l.ledger), "cut-short"), []byte(`{"Tear`), 0o600))

	output := &Tail{Size: 100}
	outcomes, err := l.ledger.Recover(Options{Stdout: output, Reveal: reveal})
	Must(t, err)
	Equal(t, "launches cleared", len(outcomes), 1)
	Equal(t, "the teardown's output", string(output.Bytes()), "hunter2\n")
	Equal(t, "entries left", len(l.entries(t)), 0)
	Await(t, "the worker is gone", func() bool { return !isRunning(pid) })
}

func TestWhoseAListenerIs(t *testing.T) {
	l := start(t, Spec{Command: child(t, "listen")})
	Equal(t, "own and foreign on the child's port", fmt.Sprint(l.Listeners(l.awaitNumber(t))), "1 0")
	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer stranger.Close()
	Equal(t, "own and foreign on another", fmt.Sprint(l.Listeners(stranger.Addr().(*net.TCPAddr).Port)), "0 1")
}

func TestAChildInheritsNoTokenOrSecret(t *testing.T) {
	t.Setenv("ORCHESTRATOR_TOKEN", "token-value")
	t.Setenv("HANDED_OUT", "secret-value")
	t.Setenv("OTHER", "other-value")
	Omits(t, Environ("HANDED_OUT"), "token-value", "secret-value")
	Says(t, Environ("HANDED_OUT"), "OTHER=other-value")
}

func TestATailStartsAtALine(t *testing.T) {
	for written, want := range map[string]string{"a\nb": "a\nb", "first\nb\nc": "b\nc", "one long line": "g line"} {
		tail := &Tail{Size: 6}
		fmt.Fprint(tail, written)
		Equal(t, "the tail of "+written, string(tail.Bytes()), want)
	}
}
