package agent

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/orchestrator/orchestrator/agent/internal/host"
)

// dataFolder is an agent's hold on its folder. The key file marks it as the agent's own, since the folders in it are
// made again as they are needed.
type dataFolder struct {
	path string
	// key is the secret from which the agent's id is derived.
	key  string
	lock *flock.Flock
}

// openDataFolder takes the folder until close is called. It makes the key at the first start.
func openDataFolder(path string) (*dataFolder, error) {
	f := &dataFolder{path: path}
	if err := f.takeLock(); err != nil {
		return nil, err
	}
	var err error
	f.key, err = f.storedKey()
	if errors.Is(err, os.ErrNotExist) {
		f.key = rand.Text()
		err = f.writeKey()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *dataFolder) close() { f.lock.Close() }

func (f *dataFolder) takeLock() error {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	f.lock = flock.New(filepath.Join(f.path, "lock"))
	if locked, err := f.lock.TryLock(); !locked {
		return cmp.Or(err, errors.New("another agent is using "+f.path))
	}
	return nil
}

func (f *dataFolder) keyPath() string { return filepath.Join(f.path, "key") }

func (f *dataFolder) storedKey() (string, error) {
	key, err := os.ReadFile(f.keyPath())
	return strings.TrimSpace(string(key)), err
}

func (f *dataFolder) writeKey() error { return renameio.WriteFile(f.keyPath(), []byte(f.key), 0o600) }

// check fails if the folder was deleted or replaced, and the agent's lock with it.
func (f *dataFolder) check() error {
	key, err := f.storedKey()
	if fault := host.Shortage(err); fault != nil {
		return fault
	}
	if err == nil && key != f.key {
		err = fmt.Errorf("%s holds another key", f.keyPath())
	}
	if err == nil {
		return nil
	}
	return &host.Fault{
		Err:    fmt.Errorf("the agent's folder is gone: %w", err),
		Remedy: "keep other programs away from it",
	}
}

// restore makes the folder the agent's own again, unless another agent has it by now.
func (f *dataFolder) restore() error {
	f.close()
	if err := f.takeLock(); err != nil {
		return err
	}
	return f.writeKey()
}
