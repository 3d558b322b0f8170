package store

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/orchestrator/orchestrator/internal/system/blob"
)

// Backup writes a tar archive of the database as it is now, the files, the logs, and the other named files. It reads
// every record and file, and fails if one is damaged.
func (s *Store) Backup(to io.Writer, others ...string) error {
	if damage := s.Damaged(); damage != nil {
		return damage
	}
	// The copy is local, so that a slow reader holds no transaction open.
	copied, err := os.CreateTemp(s.dir, "backup-*")
	if err != nil {
		return storageError(err)
	}
	defer copied.Close()
	_ = os.Remove(copied.Name())
	if err := s.copyChecked(copied); err != nil {
		return err
	}
	archive := tar.NewWriter(to)
	err = addFile(archive, databaseName, copied)
	for _, root := range append([]string{filesFolder, logsFolder}, others...) {
		err = errors.Join(err, s.addTree(archive, root))
	}
	return errors.Join(err, archive.Close())
}

func (s *Store) copyChecked(copied *os.File) error {
	if err := s.View(func(tx *Tx) error {
		// A file that is cut short gives a copy that is, and the integrity check says so.
		if _, err := tx.inner.WriteTo(copied); !errors.Is(err, io.EOF) {
			return storageError(err)
		}
		return nil
	}); err != nil {
		return err
	}
	found, err := checkIntegrity(copied, everything)
	if err != nil {
		return err
	}
	if damage := found.damage(s.path()); damage != nil {
		return damage
	}
	return nil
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
	content := io.NewSectionReader(file, 0, info.Size())
	hash, isUpload := strings.CutPrefix(name, filesFolder+"/")
	if !isUpload {
		_, err = io.Copy(archive, content)
		return err
	}
	err = blob.Copy(archive, content, hash)
	if errors.Is(err, blob.ErrMismatch) {
		return fmt.Errorf("%s is damaged: %w. Remove it; the next submit that uses it sends it again", file.Name(), err)
	}
	return err
}
