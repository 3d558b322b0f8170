package process

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Ledger is a folder with a file for each launch that has not been cleaned up. The launch's supervisor holds a
// lock on that file.
type Ledger string

type entry struct {
	id   string
	spec noted
	path string
	file *os.File
}

// noted is what a teardown needs. The inherited environment may hold anything, so only differences are written down.
type noted struct {
	Spec
	// Withheld names the inherited variables that the launch did not get.
	Withheld []string
}

func (l Ledger) note(id string, spec Spec) (*entry, error) {
	e := &entry{id: id, spec: noted{Spec: Spec{Teardown: spec.Teardown, Dir: spec.Dir}}}
	inherited := os.Environ()
	e.spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(s string) bool { return slices.Contains(inherited, s) })
	for _, variable := range inherited {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(spec.Env, variable) {
			e.spec.Withheld = append(e.spec.Withheld, name)
		}
	}
	if l == "" {
		return e, nil
	}
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return nil, err
	}
	e.path = filepath.Join(string(l), id)
	var err error
	e.file, err = os.OpenFile(e.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	err = e.lock()
	if err == nil {
		err = json.NewEncoder(e.file).Encode(e.spec)
	}
	if err != nil {
		e.erase()
		return nil, err
	}
	return e, nil
}

func (e *entry) lock() error { return syscall.Flock(int(e.file.Fd()), syscall.LOCK_EX) }

func (e *entry) erase() {
	if e.file != nil {
		_ = os.Remove(e.path)
		e.file.Close()
	}
}

// clear does the work of a supervisor that died.
func (e *entry) clear(options Options) Outcome {
	deadline := time.Now().Add(killTimeout)
	for signalAll(marked(marker(e.id)), syscall.SIGKILL) > 0 {
		if time.Now().After(deadline) {
			return Outcome{Killed: true, Survivors: true}
		}
		time.Sleep(pollInterval)
	}
	defer e.erase()
	return Outcome{Killed: true, Teardown: e.tearDown(options)}
}

// tearDown runs the teardown under a supervisor of its own, and says how it failed.
func (e *entry) tearDown(options Options) string {
	if len(e.spec.Teardown) == 0 {
		return ""
	}
	spec := e.spec.Spec
	spec.Env = append(Environ(e.spec.Withheld...), spec.Env...)
	options.Ledger = ""
	teardown, err := Start(spec, options)
	if err != nil {
		return "could not start: " + err.Error()
	}
	return teardown.Stop().Teardown
}

// Recover clears what an earlier owner of the ledger left behind, after waiting for supervisors that are still at it.
func (l Ledger) Recover(options Options) ([]Outcome, error) {
	files, err := os.ReadDir(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, file := range files {
		e, err := l.takeOver(file.Name())
		if err != nil {
			return outcomes, err
		}
		if e != nil {
			outcomes = append(outcomes, e.clear(options))
		}
	}
	return outcomes, nil
}

// takeOver waits for an entry's supervisor to be gone. It returns nil if that left nothing to clear.
func (l Ledger) takeOver(id string) (*entry, error) {
	e := &entry{id: id, path: filepath.Join(string(l), id)}
	var err error
	e.file, err = os.Open(e.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := e.lock(); err != nil {
		e.file.Close()
		return nil, err
	}
	// A supervisor that finished has removed the file, and one whose file is cut short never started anything.
	content, err := os.ReadFile(e.path)
	if err != nil || json.Unmarshal(content, &e.spec) != nil {
		e.erase()
		return nil, nil
	}
	return e, nil
}
