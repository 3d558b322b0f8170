package store

import (
	"cmp"
	"slices"
	"time"
)

// write is a change that waits for a commit.
type write struct {
	change func(*Tx) error
	err    error
	// done says true when the write has been made, or false when its caller is to lead the next commit.
	done chan bool
}

// Update makes a change and commits it, together with all the changes that gathered during the last commit. A change
// that returns an error must have written nothing.
func (s *Store) Update(change func(*Tx) error) error {
	w := &write{change: change, done: make(chan bool, 1)}
	s.mu.Lock()
	s.waiting = append(s.waiting, w)
	leads := len(s.waiting) == 1
	s.mu.Unlock()
	if leads || !<-w.done {
		s.leadCommit()
	}
	return w.err
}

// leadCommit commits the writes that wait, and hands the lead to the first that came too late for it.
func (s *Store) leadCommit() {
	s.writing.Lock()
	s.mu.Lock()
	group := s.waiting
	s.mu.Unlock()
	err := s.commit(group)
	s.writing.Unlock()

	s.mu.Lock()
	s.waiting = slices.Clone(s.waiting[len(group):])
	if len(s.waiting) > 0 {
		s.waiting[0].done <- false
	}
	s.mu.Unlock()
	for _, member := range group {
		member.err = cmp.Or(err, member.err)
		member.done <- true
	}
}

func (s *Store) commit(group []*write) error {
	inner, err := s.db.Begin(true)
	if err != nil {
		return s.noteWrite(err)
	}
	defer func() { _ = inner.Rollback() }()
	tx := &Tx{store: s, inner: inner}
	for _, w := range group {
		w.err = w.change(tx)
	}
	switch {
	case tx.err != nil:
		return s.noteWrite(tx.err)
	case tx.written:
		return s.noteWrite(inner.Commit())
	}
	return nil
}

// noteWrite keeps track of how writes are going.
func (s *Store) noteWrite(err error) error {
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
