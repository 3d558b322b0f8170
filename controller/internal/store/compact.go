package store

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"
)

// Repair says what became of a damaged database.
type Repair struct {
	// Dropped holds the ids of the experiments that were not whole.
	Dropped []string
	// KeptAs is the path of the damaged file.
	KeptAs string
}

// Compact rewrites the database without its free pages. Writes wait meanwhile. A damaged one is refused, unless repair
// is set: then what is whole is kept, and so is the old file.
func (s *Store) Compact(repair bool) (Repair, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	found, err := checkIntegrity(s.file, everything)
	if err != nil {
		return Repair{}, err
	}
	known := s.Damaged()
	fresh := found.damage(s.path())
	damage := cmp.Or(fresh, known)
	if damage != nil && (!repair || damage.Total) {
		return Repair{}, damage
	}
	path := s.path() + ".compacting"
	defer os.Remove(path)
	if err := found.copyWhole(path); err != nil {
		return Repair{}, storageError(err)
	}
	var done Repair
	if damage != nil {
		if done, err = s.setAside(known, fresh); err != nil {
			return Repair{}, storageError(err)
		}
	}
	return done, storageError(s.replaceWith(path))
}

// setAside gives the damaged file a second name, so that at no time is there no database.
func (s *Store) setAside(damages ...*Damage) (Repair, error) {
	var done Repair
	for _, damage := range damages {
		if damage != nil {
			done.Dropped = append(done.Dropped, damage.Experiments...)
		}
	}
	slices.Sort(done.Dropped)
	done.Dropped = slices.Compact(done.Dropped)
	name := s.path() + time.Now().UTC().Format(".damaged-20060102-150405.000")
	err := os.Link(s.path(), name)
	if errors.Is(err, os.ErrNotExist) {
		return done, nil
	}
	done.KeptAs = name
	return done, err
}

func (s *Store) replaceWith(path string) error {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	if err := os.Rename(path, s.path()); err != nil {
		return err
	}
	err := errors.Join(syncFolder(s.dir), s.closeDatabase(), s.serve(s.path()))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.damage = nil
	clear(s.schedules)
	return err
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
