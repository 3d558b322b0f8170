package store

import (
	"errors"
	"os"

	"go.etcd.io/bbolt"
)

// Compact rewrites the database without its free pages. Writes wait meanwhile.
func (s *Store) Compact() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	path := s.path() + ".compacting"
	_ = os.Remove(path)
	defer os.Remove(path)
	compacted, err := openDatabase(path)
	if err != nil {
		return storageError(err)
	}
	if err := errors.Join(bbolt.Compact(compacted, s.db, 32<<20), compacted.Close()); err != nil {
		return storageError(err)
	}
	s.swapping.Lock()
	defer s.swapping.Unlock()
	err = errors.Join(s.db.Close(), os.Rename(path, s.path()), syncFolder(s.dir))
	reopened, openErr := openDatabase(s.path())
	if openErr == nil {
		s.db = reopened
	}
	return storageError(errors.Join(err, openErr))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
