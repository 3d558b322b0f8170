package store

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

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
	for _, root := range append([]string{filesFolder, logsFolder}, others...) {
		err = errors.Join(err, s.addTree(archive, root))
	}
	return errors.Join(err, archive.Close())
}

func (s *Store) addTree(archive *tar.Writer, root string) error {
	return fs.WalkDir(os.DirFS(s.dir), root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			err = s.addNamed(archive, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (s *Store) addNamed(archive *tar.Writer, name string) error {
	file, err := os.Open(filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	return addFile(archive, name, file)
}

func addFile(archive *tar.Writer, name string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o600, Size: info.Size(), ModTime: info.ModTime()}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, io.NewSectionReader(file, 0, info.Size()))
	return err
}
