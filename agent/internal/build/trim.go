package build

import (
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// maxAge is how long a build stays after its last use, even in a cache with room.
const maxAge = 14 * 24 * time.Hour

// Nothing else is ever removed, whatever folder the cache was pointed at.
var (
	entryName = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{24}$`)
	trashName = regexp.MustCompile(`^trash-[A-Z2-7]{26}$`)
)

// stored is an entry as Trim sees it. One without a result was never used.
type stored struct {
	dir      string
	bytes    int64
	lastUsed time.Time
}

// Trim removes what killed builds left, old builds, and then the least recently used until the rest fit. It passes over
// those that are being made or used.
func (c Cache) Trim(ctx context.Context) error {
	if err := c.locked(ctx, c.moveToTrash); err != nil {
		return err
	}
	entries, err := os.ReadDir(c.Dir)
	for _, entry := range entries {
		if trashName.MatchString(entry.Name()) {
			remove(filepath.Join(c.Dir, entry.Name()))
		}
	}
	return err
}

// moveToTrash needs the cache's lock, and so leaves the slow removal for later.
func (c Cache) moveToTrash() error {
	all, err := c.list()
	var total int64
	for _, s := range all {
		total += s.bytes
	}
	for _, s := range all {
		tooMuch := total > c.MaxBytes && s.bytes > 0
		if !tooMuch && time.Since(s.lastUsed) < maxAge || isHeld(s.dir) {
			continue
		}
		if err := os.Rename(s.dir, filepath.Join(c.Dir, "trash-"+rand.Text())); err != nil {
			return err
		}
		total -= s.bytes
	}
	return err
}

// list puts the least recently used first.
func (c Cache) list() ([]stored, error) {
	entries, err := os.ReadDir(c.Dir)
	var all []stored
	for _, entry := range entries {
		if !entryName.MatchString(entry.Name()) {
			continue
		}
		s := stored{dir: filepath.Join(c.Dir, entry.Name())}
		info, err := os.Stat(filepath.Join(s.dir, resultFile))
		if result := readResult(s.dir); result != nil && err == nil {
			s.bytes = result.Bytes
			s.lastUsed = info.ModTime()
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b stored) int { return a.lastUsed.Compare(b.lastUsed) })
	return all, err
}

func isHeld(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockFile))
	defer lock.Close()
	free, err := lock.TryLock()
	return !free || err != nil
}

// sizeOf counts what it may read.
func sizeOf(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// remove also takes folders that a tool made read-only, as Go and Bazel do. What stays is tried again later.
func remove(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
