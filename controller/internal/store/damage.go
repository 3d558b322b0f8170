package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
)

// Damage is the error for a database that does not hold what was written to it.
type Damage struct {
	Path  string
	Cause string
	// Experiments holds the ids of those that are known not to be whole.
	Experiments []string
	// Total is set when nothing can be read.
	Total bool

	// inRecords is set for damage within one attempt's records, which no other write touches.
	inRecords bool
}

func (d *Damage) Error() string {
	message := fmt.Sprintf("%s is damaged: %s", d.Path, d.Cause)
	if len(d.Experiments) > 0 {
		ids := text.Clip(text.Line(strings.Join(d.Experiments, ", ")), 300)
		message += fmt.Sprintf("; %s cannot be read (%s)", text.Count(len(d.Experiments), "experiment"), ids)
	}
	message += ". To get back, unpack a backup into an empty data folder"
	if d.Total {
		return message + ", or move this folder away to start with no experiments"
	}
	return message + ", or keep what is whole with: orchestrator compact --repair"
}

// AsDamage returns the damage that an error is about, or nil.
func AsDamage(err error) *Damage {
	damage, _ := errors.AsType[*Damage](err)
	return damage
}

// Damaged returns the damage for which the store takes no writes, or nil. What is whole can still be read.
func (s *Store) Damaged() *Damage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.damage
}

// stopWrites keeps damage from spreading, and what is acknowledged from being lost.
func (s *Store) stopWrites(damage *Damage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.damage == nil && !damage.inRecords {
		s.damage = damage
	}
}

// guard runs a use of the database, which ends early if it meets damage. Any other panic is a bug, and goes on.
func (s *Store) guard(use func() error) (err error) {
	faultsPanicked := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(faultsPanicked)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Damage:
			s.stopWrites(cause)
			err = cause
		default:
			panic(cause)
		}
	}()
	return use()
}

// abort ends the transaction. ownerOfRecords is the experiment in whose records the damage lies, or empty.
func (tx *Tx) abort(ownerOfRecords string, cause error) {
	damage := &Damage{Path: tx.store.path(), Cause: cause.Error()}
	if ownerOfRecords != "" {
		damage.Experiments = []string{ownerOfRecords}
		damage.inRecords = true
	}
	panic(damage)
}

// abortOnPanic is deferred around calls of bbolt, which panics or faults on a page that is not what it should be.
func (tx *Tx) abortOnPanic(ownerOfRecords string) {
	switch cause := recover().(type) {
	case nil:
	case *Damage:
		panic(cause)
	default:
		tx.abort(ownerOfRecords, fmt.Errorf("a page cannot be read (%v)", cause))
	}
}

// hasBeenUsed reports whether the folder holds what a controller writes only once it has a database.
func hasBeenUsed(dir string) bool {
	const hex = "[0-9a-f]"
	for _, pattern := range []string{
		filepath.Join(logsFolder, strings.Repeat(hex, 12)),
		filepath.Join(filesFolder, strings.Repeat(hex, 64)),
	} {
		if matches, _ := fs.Glob(os.DirFS(dir), pattern); len(matches) > 0 {
			return true
		}
	}
	return false
}
