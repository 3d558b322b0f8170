// Package store keeps a controller's data folder. Every write is synced before it returns.
//
//	orchestrator.db
//	  meta         format → the format's version
//	  experiments  id → Experiment
//	  live         id → nothing, for those that are running or concluding
//	  listing      submitted id → Experiment, without its earlier runs
//	  runs         plan hash/submitted id → id
//	  summaries    id → Summary, while it is finished
//	  plans        id → Snapshot, with only its plan and schedule
//	  attempts     id/block attempt → Attempt, which holds the cursor
//	  records      id/block attempt → a bucket: sequence → Record
//	  analyses     id → the final analysis, as gzipped JSON
//	               id/N → the one that extension N reopened
//	  submissions  idempotency key → id
//	  studies      state/id → Study; spec/id → StudySpec; result/id → the final document, as gzipped JSON
//	  tokens       SHA-256 of the secret → Token
//	  agents       id → Agent
//	  events       time id → the body of a webhook's call that has yet to be made
//	files/SHA256
//	logs/ID/BLOCK-ATTEMPT/LAUNCH, and LAUNCH+ROLE+REPLICA for a process
//
// Numbers in keys are big-endian. Each value carries a checksum, but for those of meta and live.
//
// tx.go, studies.go and events.go read and write the buckets, and index.go keeps listing, runs and summaries.
// commit.go groups writes into one commit. A change of layout needs an entry in migrations.go. checksum.go guards each
// value, integrity.go checks a file, and copy.go copies what is whole, for compact.go and for repair. backup.go takes a
// backup, and delete.go removes an experiment or a study.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
	"github.com/orchestrator/orchestrator/internal/system/blob"
)

// What a data folder holds.
const (
	databaseName = "orchestrator.db"
	filesFolder  = "files"
	logsFolder   = "logs"
)

// The buckets.
const (
	meta        = "meta"
	experiments = "experiments"
	live        = "live"
	listing     = "listing"
	runs        = "runs"
	summaries   = "summaries"
	plans       = "plans"
	attempts    = "attempts"
	records     = "records"
	analyses    = "analyses"
	submissions = "submissions"
	tokens      = "tokens"
	agents      = "agents"
	studies     = "studies"
	events      = "events"
)

// ErrStorage is wrapped by every failure of the disk or the database.
var ErrStorage = errors.New("storage failure")

// Store is an open data folder.
type Store struct {
	Files blob.Dir
	dir   string

	// writing is held through a write, and swapping while compaction replaces db.
	writing  sync.Mutex
	swapping sync.RWMutex
	db       *bbolt.DB
	// file is db's, for reading it with checks.
	file     *os.File
	pageSize int

	// references is nil until something is deleted. It needs writing.
	references *references
	// eventAdded is nil unless events are kept.
	eventAdded chan struct{}

	mu           sync.Mutex
	waiting      []*write
	schedules    map[scheduleKey]schedulePair
	damage       *Damage
	failure      error
	failingSince time.Time
}

func (s *Store) path() string { return filepath.Join(s.dir, databaseName) }

// View reads. It must be brief, since the file cannot be remapped meanwhile.
func (s *Store) View(read func(*Tx) error) error {
	s.swapping.RLock()
	defer s.swapping.RUnlock()
	return s.transact(false, read)
}

// transact runs a transaction, and commits it if anything was written.
func (s *Store) transact(writable bool, use func(*Tx) error) error {
	return s.guard(func() error {
		tx := &Tx{store: s}
		if err := tx.begin(writable); err != nil {
			return storageError(err)
		}
		defer func() { _ = tx.inner.Rollback() }()
		if err := use(tx); err != nil || tx.err != nil || !tx.written {
			return cmp.Or(storageError(tx.err), err)
		}
		defer tx.abortOnPanic("")
		return storageError(tx.inner.Commit())
	})
}

// begin looks at the meta pages first, since bbolt would keep its locks if it failed on them.
func (tx *Tx) begin(writable bool) (err error) {
	// A reader may see the one page that is being written.
	if commits := len(boltfile.Commits(tx.store.file)); commits == 0 || writable && commits == 1 {
		tx.abort("", errors.New("its first pages were overwritten or cut off while it was open"))
	}
	if writable && !tx.store.isInPlace() {
		tx.abort("", errors.New("it was removed or replaced while it was open"))
	}
	tx.inner, err = tx.store.db.Begin(writable)
	return err
}

// isInPlace reports whether the next start would find what is written now.
func (s *Store) isInPlace() bool {
	open, openErr := s.file.Stat()
	named, namedErr := os.Stat(s.path())
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func storageError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStorage, err)
}

// Size is the database's size in bytes.
func (s *Store) Size() int64 {
	info, err := os.Stat(s.path())
	if err != nil {
		return 0
	}
	return info.Size()
}
