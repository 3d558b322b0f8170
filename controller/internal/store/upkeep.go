package store

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"
)

// uploadGrace is how long an upload may wait for the submit that uses it.
const uploadGrace = 24 * time.Hour

// ErrDeleted means that an experiment went while it was being read, and ErrLive that one cannot go yet.
var (
	ErrDeleted = errors.New("the experiment was deleted")
	ErrLive    = errors.New("the experiment is running; cancel it first")
)

// Delete removes an experiment with its logs, and the files that no other experiment uses.
func (s *Store) Delete(id string) error {
	own := map[string]bool{}
	if err := s.Update(func(tx *Tx) error {
		if e := tx.Experiment(id); e == nil {
			return ErrDeleted
		} else if IsLive(e) {
			return ErrLive
		}
		for _, file := range tx.Schedule(id).GetFiles() {
			own[file.Sha256] = true
		}
		tx.deleteExperiment(id)
		return nil
	}); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.logDir(id)), s.removeUnusedFiles(own))
}

func (tx *Tx) deleteExperiment(id string) {
	for _, attempt := range tx.Attempts(id) {
		key := attemptKey(attempt.Key)
		if tx.remove(attempts, key); tx.bucket(records).Bucket(key) != nil {
			tx.check(tx.bucket(records).DeleteBucket(key))
		}
	}
	for _, bucket := range []string{experiments, plans, analyses} {
		tx.remove(bucket, []byte(id))
	}
	cursor := tx.bucket(submissions).Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		if string(value) == id {
			tx.check(cursor.Delete())
			return
		}
	}
}

func (s *Store) removeUnusedFiles(released map[string]bool) error {
	entries, _ := os.ReadDir(string(s.Files))
	if len(entries) == 0 {
		return nil
	}
	// Within a write, so that no submit comes between the look and the removal.
	return s.Update(func(tx *Tx) error {
		used := map[string]bool{}
		for _, e := range tx.Experiments("") {
			for _, file := range tx.Schedule(e.Id).GetFiles() {
				used[file.Sha256] = true
			}
		}
		for _, entry := range entries {
			info, err := entry.Info()
			if err == nil && tx.err == nil && !used[entry.Name()] && (released[entry.Name()] || time.Since(info.ModTime()) > uploadGrace) {
				_ = os.Remove(filepath.Join(string(s.Files), entry.Name()))
			}
		}
		return nil
	})
}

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

// Backup writes a tar archive of the database as it is now, the files, the logs, and the other named files.
func (s *Store) Backup(to io.Writer, others ...string) error {
	// The copy is local, so that a slow reader holds no transaction open.
	copied, err := os.CreateTemp(s.dir, "backup-*")
	if err != nil {
		return storageError(err)
	}
	defer copied.Close()
	_ = os.Remove(copied.Name())
	if err := s.View(func(tx *Tx) error {
		_, err := tx.inner.WriteTo(copied)
		return storageError(err)
	}); err != nil {
		return err
	}
	archive := tar.NewWriter(to)
	err = addFile(archive, databaseName, copied)
	for _, root := range append([]string{"files", "logs"}, others...) {
		err = errors.Join(err, s.addTree(archive, root))
	}
	return errors.Join(err, archive.Close())
}

func (s *Store) addTree(archive *tar.Writer, root string) error {
	return fs.WalkDir(os.DirFS(s.dir), root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			var file *os.File
			if file, err = os.Open(filepath.Join(s.dir, name)); err == nil {
				defer file.Close()
				err = addFile(archive, name, file)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func addFile(archive *tar.Writer, name string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, io.NewSectionReader(file, 0, info.Size()))
	return err
}
