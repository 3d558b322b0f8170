// Package build keeps what arms have built, for all the agents of a host.
//
//	lock                  held for a moment around every other lock, so that none is waited for or removed in use
//	HOST.began            changes whenever a build begins on the host
//	HOST-KEY/lock         exclusive while the build runs, and shared while it is in use
//	HOST-KEY/pulse        changes while the agent that makes the build is running
//	HOST-KEY/result.json  written last; without it there is no build
//	HOST-KEY/RANDOM/      ${build}. Each try has its own, out of reach of whatever a killed one left running.
package build

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockFile   = "lock"
	resultFile = "result.json"
	// lockTimeout is long for a lock that is held for a moment: only an agent that was stopped holds it longer.
	lockTimeout = time.Minute
	lockPoll    = 2 * time.Millisecond
	buildPoll   = 100 * time.Millisecond
)

// Cache is a folder of builds.
type Cache struct {
	Dir      string
	MaxBytes int64
	// Host keeps apart the builds of machines that share the folder, since a compiler may go by its machine.
	Host string
}

// Result says how a build ended.
type Result struct {
	// Folder is the name of the build's own.
	Folder string
	// Experiment has the whole log. Scope is its study, or else itself.
	Experiment, Scope string
	Ended             time.Time
	Bytes             int64
	// Failure is empty for a build that can be used.
	Failure string
	LogTail []byte
}

// Entry is a hold on one build.
type Entry struct {
	// Result is nil while the build is the holder's to make.
	Result *Result
	// Folder is ${build}.
	Folder string

	cache     Cache
	dir       string
	lock      *flock.Flock
	stopPulse func()
}

// Claim returns a finished build, or else an empty folder to make it in. While another agent makes it, Claim waits and
// calls waiting once, or takes over if that agent is paused. A failure is returned only in the scope that it happened
// in. The caller must call Release.
func (c Cache) Claim(ctx context.Context, key, scope string, waiting func()) (*Entry, error) {
	dir := filepath.Join(c.Dir, c.hostID()+"-"+key)
	e := &Entry{cache: c, dir: dir, lock: flock.New(filepath.Join(dir, lockFile)), stopPulse: func() {}}
	var maker pulseWatch
	for tries := 0; ; tries++ {
		var held bool
		err := c.locked(ctx, func() (err error) {
			held, err = e.tryToHold(scope)
			if err != nil || held {
				return err
			}
			return maker.takeOverIfSilent(dir)
		})
		if err == nil && held && e.Result == nil {
			err = e.makeFolder()
		}
		switch {
		case err != nil:
			e.stopPulse()
			return nil, errors.Join(err, e.lock.Close())
		case held:
			return e, nil
		case tries == 0:
			waiting()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(buildPoll):
		}
	}
}

func (c Cache) hostID() string {
	sum := sha256.Sum256([]byte(c.Host))
	return fmt.Sprintf("%x", sum[:4])
}

func (c Cache) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(c.Dir, lockFile))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return do()
}

// tryToHold needs the cache's lock.
func (e *Entry) tryToHold(scope string) (held bool, err error) {
	if err := os.MkdirAll(e.dir, 0o755); err != nil {
		return false, err
	}
	if result := readResult(e.dir); result != nil && result.holdsIn(e.dir, scope) {
		e.Result = result
		e.Folder = filepath.Join(e.dir, result.Folder)
		// At worst the build is trimmed early, and made again.
		_ = os.Chtimes(filepath.Join(e.dir, resultFile), time.Now(), time.Now())
		return e.lock.TryRLock()
	}
	e.Result = nil
	if held, err := e.lock.TryLock(); !held {
		return false, err
	}
	if err := os.RemoveAll(filepath.Join(e.dir, resultFile)); err != nil {
		return false, err
	}
	e.startPulse()
	return true, os.WriteFile(e.cache.beganPath(), []byte(rand.Text()), 0o644)
}

// readResult returns nil for a build that did not end, whose result may be cut short.
func readResult(dir string) *Result {
	var result Result
	content, err := os.ReadFile(filepath.Join(dir, resultFile))
	if err != nil || json.Unmarshal(content, &result) != nil {
		return nil
	}
	return &result
}

func (r *Result) holdsIn(dir, scope string) bool {
	if r.Failure != "" {
		return r.Scope == scope
	}
	_, err := os.Stat(filepath.Join(dir, r.Folder))
	return r.Folder != "" && err == nil
}

// makeFolder first clears away earlier tries, as far as it can.
func (e *Entry) makeFolder() error {
	earlier, err := os.ReadDir(e.dir)
	if err != nil {
		return err
	}
	for _, try := range earlier {
		if try.IsDir() {
			remove(filepath.Join(e.dir, try.Name()))
		}
	}
	e.Folder = filepath.Join(e.dir, strings.ToLower(rand.Text()[:8]))
	return os.Mkdir(e.Folder, 0o755)
}

// Finish stores how the build ended, and lets other agents have it.
func (e *Entry) Finish(ctx context.Context, result Result) error {
	result.Ended = time.Now()
	if result.Failure == "" {
		result.Folder = filepath.Base(e.Folder)
		result.Bytes = sizeOf(e.Folder)
		// After a loss of power, the result must not have outlived the files.
		syscall.Sync()
	} else {
		remove(e.Folder)
	}
	content, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return e.cache.locked(ctx, func() error {
		e.stopPulse()
		if e.WasTakenOver() {
			return ErrTakenOver
		}
		if err := os.WriteFile(filepath.Join(e.dir, resultFile), content, 0o644); err != nil {
			return err
		}
		e.Result = &result
		if err := e.lock.Unlock(); err != nil {
			return err
		}
		_, err := e.lock.TryRLock()
		return err
	})
}

// Release gives up the hold. A build that was not finished is thrown away.
func (e *Entry) Release() {
	e.stopPulse()
	if e.Result == nil {
		remove(e.Folder)
	}
	e.lock.Close()
}

func (c Cache) beganPath() string { return filepath.Join(c.Dir, c.hostID()+".began") }

// Watch returns a function that reports whether any build has run on the host since the call.
func (c Cache) Watch(ctx context.Context) (built func() (bool, error)) {
	before, err := c.lastBegun()
	running := false
	if err == nil && before != "" {
		err = c.locked(ctx, func() (err error) {
			running, err = c.isBuilding()
			return err
		})
	}
	return func() (bool, error) {
		after, lateErr := c.lastBegun()
		return running || after != before, errors.Join(err, lateErr)
	}
}

// lastBegun is empty on a host that has never built.
func (c Cache) lastBegun() (string, error) {
	if c.Dir == "" {
		return "", nil
	}
	content, err := os.ReadFile(c.beganPath())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}

// isBuilding needs the cache's lock.
func (c Cache) isBuilding() (bool, error) {
	entries, err := os.ReadDir(c.Dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), c.hostID()+"-") {
			continue
		}
		lock := flock.New(filepath.Join(c.Dir, entry.Name(), lockFile))
		free, err := lock.TryRLock()
		lock.Close()
		if !free {
			return err == nil, err
		}
	}
	return false, err
}
