package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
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
// that returns an error must have written nothing. It is run again if another of its commit meets damage or panics.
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
	var group []*write
	defer func() { s.handOver(group) }()
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	group = s.waiting
	s.mu.Unlock()
	s.commit(group)
}

func (s *Store) handOver(group []*write) {
	s.mu.Lock()
	s.waiting = slices.Clone(s.waiting[len(group):])
	if len(s.waiting) > 0 {
		s.waiting[0].done <- false
	}
	s.mu.Unlock()
	for _, member := range group {
		member.done <- true
	}
}

// commit leaves each write's outcome in it.
func (s *Store) commit(group []*write) {
	err := s.tryCommit(group)
	if (AsDamage(err) != nil || errors.Is(err, errPanic)) && len(group) > 1 {
		// The damage may be in one member's records, and the bug in one member's change.
		for i := range group {
			s.commit(group[i : i+1])
		}
		return
	}
	for _, w := range group {
		w.err = cmp.Or(err, w.err)
	}
}

var errPanic = errors.New("a bug in the controller stopped a write")

func (s *Store) tryCommit(group []*write) (err error) {
	defer func() {
		// The transaction has been rolled back.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errPanic, cause)
			slog.Error("a write panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	// In a damaged store, a change that only reads still succeeds.
	damage := s.Damaged()
	written := false
	err = s.transact(damage == nil, func(tx *Tx) error {
		for _, w := range group {
			w.err = w.change(tx)
		}
		written = tx.written
		return nil
	})
	switch {
	case damage != nil && written:
		return damage
	case AsDamage(err) != nil || err == nil && !written:
		return err
	}
	return s.noteWrite(err)
}

// noteWrite keeps track of how writes are going.
func (s *Store) noteWrite(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		s.failingSince = time.Now()
	}
	s.failure = err
	return s.failure
}

// Failing says for how long every write has failed, and why. The error is nil if the last write succeeded.
func (s *Store) Failing() (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.damage != nil {
		return math.MaxInt64, s.damage
	}
	return time.Since(s.failingSince), s.failure
}
