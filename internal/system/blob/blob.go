// Package blob keeps files under their SHA-256. A file appears whole and verified, or not at all.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"
)

// MaxSize is the largest file that may travel.
const MaxSize = 8 << 30

// ErrMismatch means that content does not have the hash that it came with.
var ErrMismatch = errors.New("the content does not match its SHA-256")

var hashForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Dir is the folder of a store.
type Dir string

// Path returns where the file is kept, refusing anything but a hash so that no name leaves the folder.
func (d Dir) Path(hash string) (string, error) {
	if !hashForm.MatchString(hash) {
		return "", fmt.Errorf("%.80q is not a SHA-256", hash)
	}
	return filepath.Join(string(d), hash), nil
}

// Open opens a stored file.
func (d Dir) Open(hash string) (*os.File, error) {
	path, err := d.Path(hash)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Put stores content under its hash.
func (d Dir) Put(hash string, content io.Reader) error {
	path, err := d.Path(hash)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(string(d)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := Copy(file, content, hash); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// Copy copies content and checks its hash.
func Copy(to io.Writer, content io.Reader, hash string) error {
	got, _, err := Hash(io.TeeReader(content, to))
	if err == nil && got != hash {
		return ErrMismatch
	}
	return err
}

// Hash returns the SHA-256 of content in hex, and its size.
func Hash(content io.Reader) (string, int64, error) {
	digest := sha256.New()
	size, err := io.Copy(digest, content)
	return hex.EncodeToString(digest.Sum(nil)), size, err
}
