// Package store keeps a controller's data folder. Every write is synced before it returns.
//
//	orchestrator.db
//	  meta         format → the format's version
//	  experiments  id → Experiment
//	  live         id → nothing, for those that are running or concluding
//	  plans        id → Snapshot, with only its plan and schedule
//	  attempts     id/block attempt → Attempt, which holds the cursor
//	  records      id/block attempt → a bucket: sequence → Record
//	  analyses     id → the final analysis, as gzipped JSON
//	  submissions  idempotency key → id
//	  tokens       SHA-256 of the secret → Token
//	  agents       id → Agent
//	files/SHA256
//	logs/ID/BLOCK-ATTEMPT/INCARNATION
//
// Numbers in keys are big-endian.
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

	"github.com/orchestrator/orchestrator/internal/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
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
	plans       = "plans"
	attempts    = "attempts"
	records     = "records"
	analyses    = "analyses"
	submissions = "submissions"
	tokens      = "tokens"
	agents      = "agents"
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

	mu           sync.Mutex
	waiting      []*write
	schedules    map[string]*pb.Schedule
	failure      error
	failingSince time.Time
}

// Open opens a folder. It makes the database if there is none, and brings one of an earlier format up to date.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, Files: blob.Dir(filepath.Join(dir, filesFolder)), schedules: map[string]*pb.Schedule{}}
	var err error
	if s.db, err = openDatabase(s.path()); err != nil {
		return nil, fmt.Errorf("%s: %w", s.path(), err)
	}
	if err := migrate(s.db, migrations); err != nil {
		s.db.Close()
		return nil, fmt.Errorf("%s: %w", s.path(), err)
	}
	return s, nil
}

func (s *Store) path() string { return filepath.Join(s.dir, databaseName) }

func openDatabase(path string) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: 2 * time.Second,
		// Growing the map waits for every reader, so it starts large.
		InitialMmapSize: 1 << 30,
		FreelistType:    bbolt.FreelistMapType,
	})
	if err != nil {
		return nil, err
	}
	db.AllocSize = 1 << 20
	return db, nil
}

// Close waits for open transactions.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.db.Close()
}

// View reads. It must be brief, since the file cannot be remapped meanwhile.
func (s *Store) View(read func(*Tx) error) error {
	s.swapping.RLock()
	defer s.swapping.RUnlock()
	inner, err := s.db.Begin(false)
	if err != nil {
		return storageError(err)
	}
	defer func() { _ = inner.Rollback() }()
	tx := &Tx{store: s, inner: inner}
	err = read(tx)
	return cmp.Or(storageError(tx.err), err)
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
