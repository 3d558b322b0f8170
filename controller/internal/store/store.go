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
	"strconv"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/orchestrator/orchestrator/internal/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Format is the version of the layout. A change to it needs a migration and a fixture in testdata.
const Format = 1

const databaseName = "orchestrator.db"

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

// Open opens a folder, and makes its database if there is none.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, Files: blob.Dir(filepath.Join(dir, "files")), schedules: map[string]*pb.Schedule{}}
	var err error
	if s.db, err = openDatabase(s.path()); err != nil {
		return nil, fmt.Errorf("%s: %w", s.path(), err)
	}
	if err := s.checkFormat(); err != nil {
		s.db.Close()
		return nil, fmt.Errorf("%s: %w", s.path(), err)
	}
	return s, nil
}

func (s *Store) path() string { return filepath.Join(s.dir, databaseName) }

func openDatabase(path string) (*bbolt.DB, error) {
	// Growing the map waits for every reader, so it starts large.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 2 * time.Second, InitialMmapSize: 1 << 30, FreelistType: bbolt.FreelistMapType})
	if err == nil {
		db.AllocSize = 1 << 20
	}
	return db, err
}

func (s *Store) checkFormat() error {
	format, empty := "", false
	if err := s.db.View(func(tx *bbolt.Tx) error {
		first, _ := tx.Cursor().First()
		if empty = first == nil; tx.Bucket([]byte(meta)) != nil {
			format = string(tx.Bucket([]byte(meta)).Get([]byte("format")))
		}
		return nil
	}); err != nil {
		return err
	}
	switch version, err := strconv.Atoi(format); {
	case empty:
		return s.db.Update(initialize)
	case err != nil:
		return errors.New("this is not a database of orchestrator")
	case version > Format:
		return fmt.Errorf("a newer version wrote this database in format %d, and this build reads up to %d; upgrade orchestrator", version, Format)
	}
	return nil
}

func initialize(tx *bbolt.Tx) error {
	for _, name := range []string{meta, experiments, live, plans, attempts, records, analyses, submissions, tokens, agents} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return tx.Bucket([]byte(meta)).Put([]byte("format"), []byte(strconv.Itoa(Format)))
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

// write is a change that waits for a commit.
type write struct {
	change func(*Tx) error
	err    error
	// turn says true when the write has been made, or false when its caller is to lead the next commit.
	turn chan bool
}

// Update makes a change and commits it, together with all the changes that gathered during the last commit. A change
// that returns an error must have written nothing.
func (s *Store) Update(change func(*Tx) error) error {
	w := &write{change: change, turn: make(chan bool, 1)}
	s.mu.Lock()
	s.waiting = append(s.waiting, w)
	first := len(s.waiting) == 1
	s.mu.Unlock()
	if !first && <-w.turn {
		return w.err
	}
	s.writing.Lock()
	s.mu.Lock()
	group := s.waiting
	s.mu.Unlock()
	err := s.commit(group)
	s.writing.Unlock()

	s.mu.Lock()
	if s.waiting = append([]*write(nil), s.waiting[len(group):]...); len(s.waiting) > 0 {
		s.waiting[0].turn <- false
	}
	s.mu.Unlock()
	for _, member := range group {
		member.err = cmp.Or(err, member.err)
		member.turn <- true
	}
	return w.err
}

func (s *Store) commit(group []*write) error {
	inner, err := s.db.Begin(true)
	if err != nil {
		return s.note(err)
	}
	defer func() { _ = inner.Rollback() }()
	tx := &Tx{store: s, inner: inner}
	for _, w := range group {
		w.err = w.change(tx)
	}
	switch {
	case tx.err != nil:
		return s.note(tx.err)
	case tx.written:
		return s.note(inner.Commit())
	}
	return nil
}

func storageError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStorage, err)
}

// note keeps track of how writes are going.
func (s *Store) note(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failingSince = time.Now()
	}
	s.failure = storageError(err)
	return s.failure
}

// Failing says for how long every write has failed, and why. The error is nil if the last write succeeded.
func (s *Store) Failing() (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.failingSince), s.failure
}

// Size is the database's size in bytes.
func (s *Store) Size() int64 {
	info, err := os.Stat(s.path())
	if err != nil {
		return 0
	}
	return info.Size()
}
