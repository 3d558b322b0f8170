package store

import (
	"errors"
	"fmt"
	"os"
	"time"

	"go.etcd.io/bbolt"
)

// Open opens a folder that no other process has open. It makes the database if there has never been one, and brings
// one of an earlier format up to date. A damaged one is left as it is, and a copy of what is whole is served for
// reading.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, Files: FilesIn(dir), schedules: map[scheduleKey]schedulePair{}}
	err := s.open()
	if err != nil && AsDamage(err) == nil {
		return nil, fmt.Errorf("%s: %w", s.path(), err)
	} else if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) open() error {
	if _, err := os.Stat(s.path()); errors.Is(err, os.ErrNotExist) {
		if err := s.create(); err != nil {
			return err
		}
	}
	file, err := os.Open(s.path())
	if err != nil {
		return err
	}
	defer file.Close()
	found, err := checkIntegrity(file, withoutRecords)
	if err != nil {
		return err
	}
	if err := found.checkFormat(); err != nil {
		return err
	}
	if found.damage(s.path()) != nil {
		return s.serveWhatIsWhole(file)
	}
	return s.serve(s.path())
}

// create makes the database under another name, so that a file under its own was once whole.
func (s *Store) create() error {
	if hasBeenUsed(s.dir) {
		return &Damage{Path: s.path(), Cause: "it is missing, from a folder that has logs or files", Total: true}
	}
	path := s.path() + ".new"
	if err := (&integrityCheck{}).copyWhole(path); err != nil {
		return err
	}
	return errors.Join(os.Rename(path, s.path()), syncFolder(s.dir))
}

// checkFormat refuses a file whose layout an integrity check cannot judge.
func (c *integrityCheck) checkFormat() error {
	_, hasOurs := c.buckets[experiments]
	if c.format == "" && (hasOurs || len(c.buckets) == 0) {
		// That is damage, and the integrity check says so.
		return nil
	}
	_, err := parseFormat(c.format, len(migrations))
	return err
}

func (s *Store) serveWhatIsWhole(file *os.File) error {
	found, err := checkIntegrity(file, everything)
	if err != nil {
		return err
	}
	s.damage = found.damage(s.path())
	if s.damage == nil {
		return errors.New("it changed while it was being read")
	}
	if s.damage.Total {
		return s.damage
	}
	if err := found.copyWhole(s.wholePath()); err != nil {
		return fmt.Errorf("%w; what is whole cannot be copied: %w", s.damage, err)
	}
	return s.serve(s.wholePath())
}

// wholePath is where the copy of a damaged database is, while it is served.
func (s *Store) wholePath() string { return s.path() + ".whole" }

func (s *Store) serve(path string) error {
	db, err := openDatabase(path)
	if err != nil {
		return err
	}
	if err := migrate(db, migrations); err != nil {
		return errors.Join(err, db.Close())
	}
	file, err := os.Open(path)
	if err != nil {
		return errors.Join(err, db.Close())
	}
	s.db = db
	s.file = file
	s.pageSize = db.Info().PageSize
	return nil
}

func openDatabase(path string) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: 2 * time.Second,
		// Growing the map waits for every reader, so it starts large.
		InitialMmapSize: 1 << 30,
		// For a new file. No row is split, so in the usual 4 KiB two with their answers leave a third unused.
		PageSize:     16 << 10,
		FreelistType: bbolt.FreelistMapType,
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
	return s.closeDatabase()
}

func (s *Store) closeDatabase() error {
	err := errors.Join(s.db.Close(), s.file.Close())
	if s.file.Name() == s.wholePath() {
		err = errors.Join(err, os.Remove(s.wholePath()))
	}
	return err
}
