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

// Ledger is a folder with a file for each launch that has not been cleaned up. The launch's supervisor holds a lock on it.
type Ledger string

type entry struct {
	id   string
	spec Spec
	path string
	file *os.File
}

func (l Ledger) note(id string, spec Spec) (*entry, error) {
	e := &entry{id: id, spec: Spec{Teardown: spec.Teardown, Dir: spec.Dir}}
	// The inherited environment may hold anything, so only what the launch adds is written down.
	inherited := os.Environ()
	e.spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(s string) bool { return slices.Contains(inherited, s) })
	if l == "" {
		return e, nil
	}
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return nil, err
	}
	e.path = filepath.Join(string(l), id)
	var err error
	if e.file, err = os.OpenFile(e.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	if err := errors.Join(syscall.Flock(int(e.file.Fd()), syscall.LOCK_EX), json.NewEncoder(e.file).Encode(e.spec)); err != nil {
		e.erase()
		return nil, err
	}
	return e, nil
}

func (e *entry) erase() {
	if e.file != nil {
		_ = os.Remove(e.path)
		e.file.Close()
	}
}

// clear does the work of a supervisor that died.
func (e *entry) clear(options Options) Outcome {
	outcome := Outcome{Killed: true}
	for deadline := time.Now().Add(killTimeout); signalAll(marked(marker(e.id)), syscall.SIGKILL) > 0; time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			outcome.Survivors = true
			return outcome
		}
	}
	if len(e.spec.Teardown) > 0 {
		spec := e.spec
		spec.Env = append(Environ(), spec.Env...)
		options.Ledger = ""
		if teardown, err := Start(spec, options); err != nil {
			outcome.Teardown = "could not start: " + err.Error()
		} else {
			outcome.Teardown = teardown.Stop().Teardown
		}
	}
	e.erase()
	return outcome
}

// Recover clears what an earlier owner of the ledger left behind, after waiting for supervisors that are still at it.
func (l Ledger) Recover(options Options) ([]Outcome, error) {
	files, err := os.ReadDir(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var outcomes []Outcome
	for _, file := range files {
		e := &entry{id: file.Name(), path: filepath.Join(string(l), file.Name())}
		var openErr error
		if e.file, openErr = os.Open(e.path); openErr != nil {
			continue
		}
		if err := syscall.Flock(int(e.file.Fd()), syscall.LOCK_EX); err != nil {
			e.file.Close()
			return outcomes, err
		}
		// A supervisor that finished has removed the file, and one that is cut short never started anything.
		content, _ := os.ReadFile(e.path)
		if json.NewDecoder(strings.NewReader(string(content))).Decode(&e.spec) != nil {
			e.erase()
			continue
		}
		outcomes = append(outcomes, e.clear(options))
	}
	return outcomes, err
}
