package process

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	supervisorName  = "orchestrator-supervisor"
	stopOrder       = "stop\n"
	eventsFD        = 3
	ledgerFD        = 4
	firstLockFD     = 5
	pollInterval    = 2 * time.Millisecond
	killTimeout     = 30 * time.Second
	teardownTimeout = 2 * time.Minute
)

// Any binary that can start a launch can supervise one, with no help from its main function.
func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		supervise()
		syscall.Exit(0)
	}
}

// orders is the first line that a supervisor reads.
type orders struct {
	Spec       Spec
	LedgerPath string
	// Locks counts the descriptors from firstLockFD on.
	Locks int
	// OneOutput gives both streams one pipe. With two, a traceback would overtake the lines that wait in the other.
	OneOutput bool
}

type supervisor struct {
	spec           Spec
	events         *json.Encoder
	stdout, stderr *os.File
	childChanged   chan os.Signal
	interrupted    chan os.Signal
	stop, orphaned chan struct{}
	// groups holds the process groups that were started, and exits how their leaders ended.
	groups []int
	exits  map[int]syscall.WaitStatus
}

// supervise runs on the main thread, which matters: a child's death signal follows the thread that started it.
func supervise() {
	syscall.CloseOnExec(eventsFD)
	syscall.CloseOnExec(ledgerFD)
	s := &supervisor{
		events:       json.NewEncoder(os.NewFile(eventsFD, "events")),
		childChanged: make(chan os.Signal, 1), interrupted: make(chan os.Signal, 1),
		stop: make(chan struct{}), orphaned: make(chan struct{}), exits: map[int]syscall.WaitStatus{},
	}
	signal.Notify(s.childChanged, syscall.SIGCHLD, syscall.SIGPIPE)
	signal.Notify(s.interrupted, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	control := bufio.NewReader(os.Stdin)
	given, err := readOrders(control)
	if err != nil {
		return
	}
	if adoptOrphans() != nil {
		return
	}
	for lock := range given.Locks {
		syscall.CloseOnExec(firstLockFD + lock)
	}
	s.spec = given.Spec
	go s.listen(control)
	var relays sync.WaitGroup
	s.stdout = relay(os.Stdout, &relays)
	s.stderr = s.stdout
	if !given.OneOutput {
		s.stderr = relay(os.Stderr, &relays)
	}

	running := s.run()
	outcome := s.endTree(running, s.spec.StopTimeout)
	outcome.Teardown = s.tearDown()
	outcome.Survivors = s.endTree(0, 0).Survivors
	if !outcome.Survivors {
		_ = os.Remove(given.LedgerPath)
	}
	s.stdout.Close()
	s.stderr.Close()
	// A process outside the tree may have been handed the pipes.
	relayed := make(chan struct{})
	go func() {
		relays.Wait()
		close(relayed)
	}()
	select {
	case <-relayed:
	case <-time.After(2 * time.Second):
	}
	s.report(event{Outcome: &outcome})
}

func readOrders(control *bufio.Reader) (orders, error) {
	var given orders
	line, err := control.ReadBytes('\n')
	if err != nil {
		return given, err
	}
	err = json.Unmarshal(line, &given)
	return given, err
}

// report has nobody to tell once the owner has died, and goes on.
func (s *supervisor) report(e event) { _ = s.events.Encode(e) }

func (s *supervisor) listen(control *bufio.Reader) {
	if line, _ := control.ReadString('\n'); line == stopOrder {
		close(s.stop)
	}
	_, _ = io.Copy(io.Discard, control)
	close(s.orphaned)
}

// relay keeps taking the tree's output after the owner has died, so that no teardown is killed by a broken pipe.
func relay(to *os.File, relays *sync.WaitGroup) *os.File {
	reader, writer, err := os.Pipe()
	if err != nil {
		return to
	}
	relays.Go(func() {
		_, _ = io.Copy(to, reader)
		_, _ = io.Copy(io.Discard, reader)
	})
	return writer
}

// run returns when the launch should end, with the process that should hear of it first, if any.
func (s *supervisor) run() (running int) {
	if len(s.spec.Setup) > 0 {
		pid, succeeded := s.runSetup()
		if !succeeded {
			return pid
		}
	}
	if len(s.spec.Command) == 0 {
		// Whatever the setup started stays until the owner is done with it.
		s.report(event{Started: true})
		s.waitOrStop(0)
		return 0
	}
	pid, err := s.start(s.spec.Command)
	if err != nil {
		s.report(event{Ended: failedStart(err)})
		return 0
	}
	s.report(event{Started: true})
	status, exited := s.waitOrStop(pid)
	if !exited {
		return pid
	}
	s.report(event{Ended: exitOf(status)})
	return 0
}

func (s *supervisor) runSetup() (running int, succeeded bool) {
	pid, err := s.start(s.spec.Setup)
	if err != nil {
		s.report(event{Ended: failedStart(err)})
		return 0, false
	}
	status, exited := s.waitOrStop(pid)
	if !exited {
		return pid, false
	}
	if status != 0 {
		exit := exitOf(status)
		exit.Message = SetupFailed + exit.Message
		s.report(event{Ended: exit})
	}
	return 0, status == 0
}

func (s *supervisor) start(words []string) (pid int, err error) {
	// The program is looked up on the launch's own PATH.
	for _, entry := range s.spec.Env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			_ = os.Setenv("PATH", path)
		}
	}
	if err := s.checkFolder(); err != nil {
		return 0, err
	}
	command := exec.Command(words[0], words[1:]...)
	command.Env = s.spec.Env
	command.Dir = s.spec.Dir
	command.SysProcAttr = childAttributes()
	command.Stdout = s.stdout
	command.Stderr = s.stderr
	if err := command.Start(); err != nil {
		return 0, err
	}
	s.groups = append(s.groups, command.Process.Pid)
	return command.Process.Pid, nil
}

func (s *supervisor) checkFolder() error {
	if _, err := os.Stat(s.spec.Dir); s.spec.Dir != "" && err != nil {
		return fmt.Errorf("working folder: %w", err)
	}
	return nil
}

// reap collects the dead, and reports whether the tree is empty.
func (s *supervisor) reap() (empty bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case err == syscall.EINTR:
		case err != nil:
			return len(strays(s.groups)) == 0
		case pid == 0:
			return false
		case len(s.groups) > 0 && pid == s.groups[len(s.groups)-1]:
			s.exits[pid] = status
		}
	}
}

func (s *supervisor) waitOrStop(pid int) (syscall.WaitStatus, bool) {
	for {
		s.reap()
		if status, exited := s.exits[pid]; exited {
			return status, true
		}
		select {
		case <-s.childChanged:
			continue
		case <-s.interrupted:
			s.report(event{Interrupted: true})
		case <-s.stop:
		case <-s.orphaned:
		}
		return 0, false
	}
}

// endTree gives the first process one SIGTERM and time to stop its workers itself. Only what it leaves is signalled.
func (s *supervisor) endTree(first int, grace time.Duration) (outcome Outcome) {
	if first != 0 {
		_ = syscall.Kill(first, syscall.SIGTERM)
	}
	deadline := time.Now().Add(grace)
	toldRest := false
	for !s.reap() {
		_, firstExited := s.exits[first]
		switch {
		case time.Since(deadline) > killTimeout:
			outcome.Survivors = true
			return outcome
		case time.Now().After(deadline) || isClosed(s.orphaned):
			outcome.Killed = true
			s.signalTree(syscall.SIGKILL)
		case !toldRest && (first == 0 || firstExited):
			toldRest = true
			s.signalTree(syscall.SIGTERM)
		}
		select {
		case <-s.childChanged:
		case <-time.After(10 * pollInterval):
		}
	}
	return outcome
}

func (s *supervisor) signalTree(sig syscall.Signal) {
	signalAll(append(descendants(os.Getpid()), strays(s.groups)...), sig)
}

// tearDown runs to its end whoever has died, and says how it failed.
func (s *supervisor) tearDown() string {
	if len(s.spec.Teardown) == 0 {
		return ""
	}
	pid, err := s.start(s.spec.Teardown)
	if err != nil && s.checkFolder() != nil {
		// There may still be a container to stop. In an empty folder, relative paths reach nothing else.
		s.spec.Dir, err = os.MkdirTemp("", "teardown-")
		if err == nil {
			defer os.RemoveAll(s.spec.Dir)
			pid, err = s.start(s.spec.Teardown)
		}
	}
	if err != nil {
		return "could not start: " + err.Error()
	}
	return s.awaitTeardown(pid)
}

func (s *supervisor) awaitTeardown(pid int) string {
	timeout := time.After(teardownTimeout)
	for {
		s.reap()
		status, exited := s.exits[pid]
		switch {
		case exited && status == 0:
			return ""
		case exited:
			return exitOf(status).Message
		}
		select {
		case <-s.childChanged:
		case <-timeout:
			return fmt.Sprintf("did not finish in %s", teardownTimeout)
		}
	}
}

func signalAll(pids []int, sig syscall.Signal) (reached int) {
	for _, pid := range pids {
		if syscall.Kill(pid, sig) != syscall.ESRCH {
			reached++
		}
	}
	return reached
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
