package build

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// A paused agent keeps its locks. So the one that makes a build shows that it runs, and those that wait take the build
// from one that has stopped showing it: they put a new lock file in the place of the one that it holds.

const (
	pulseFile     = "pulse"
	pulseInterval = time.Second
	// silentPolls is a count and not a time, so that an agent which was itself paused takes nothing when it wakes.
	silentPolls = int(20 * time.Second / buildPoll)
)

// ErrTakenOver means that another agent makes the build now. Claim it again.
var ErrTakenOver = errors.New("another agent took over the build while this one was paused")

// startPulse changes the pulse file until stopPulse is called.
func (e *Entry) startPulse() {
	ctx, stop := context.WithCancel(context.Background())
	e.stopPulse = stop
	// Without a pulse, the build is at worst made twice.
	beat := func() { _ = os.WriteFile(filepath.Join(e.dir, pulseFile), []byte(rand.Text()), 0o644) }
	beat()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pulseInterval):
				beat()
			}
		}
	}()
}

// pulseWatch counts the polls since a build's pulse last changed.
type pulseWatch struct {
	last  string
	polls int
}

// takeOverIfSilent needs the cache's lock.
func (w *pulseWatch) takeOverIfSilent(dir string) error {
	// A pulse that cannot be read is one that does not change.
	pulse, _ := os.ReadFile(filepath.Join(dir, pulseFile))
	w.polls++
	if string(pulse) != w.last {
		*w = pulseWatch{last: string(pulse)}
	}
	if w.polls < silentPolls {
		return nil
	}
	return errors.Join(os.RemoveAll(filepath.Join(dir, pulseFile)), os.RemoveAll(filepath.Join(dir, lockFile)))
}

// WasTakenOver reports whether the lock that the entry holds is no longer the build's.
func (e *Entry) WasTakenOver() bool {
	held, heldErr := e.lock.Stat()
	named, namedErr := os.Stat(e.lock.Path())
	return heldErr == nil && namedErr == nil && !os.SameFile(held, named)
}
