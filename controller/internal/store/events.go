package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
)

// eventsFormat is the first that has the events.
const eventsFormat = 5

// eventTimeBytes is how much of an event's key is its time. The rest is its id.
const eventTimeBytes = 8

// Event is a webhook's call that has yet to be made.
type Event struct {
	ID      string
	Created time.Time
	Body    []byte
}

func (e Event) key() []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(e.Created.UnixMicro())), e.ID...)
}

// KeepEvents makes Announce store what it is given, and signals after each commit of that. It is called before any
// write.
func (s *Store) KeepEvents() <-chan struct{} {
	s.eventAdded = make(chan struct{}, 1)
	return s.eventAdded
}

// KeepsEvents reports whether anything will come of Announce.
func (s *Store) KeepsEvents() bool { return s.eventAdded != nil }

// Announce stores events in the transaction of the change that they tell of, so that neither is kept without the other.
func (tx *Tx) Announce(bodies ...[]byte) {
	if !tx.store.KeepsEvents() || len(bodies) == 0 {
		return
	}
	for _, body := range bodies {
		tx.putBytes(events, Event{ID: "msg_" + rand.Text(), Created: time.Now()}.key(), body)
	}
	tx.inner.OnCommit(func() {
		select {
		case tx.store.eventAdded <- struct{}{}:
		default:
		}
	})
}

// Events lists those that are stored, oldest first.
func (s *Store) Events() (all []Event, err error) {
	err = s.View(func(tx *Tx) error {
		for _, found := range tx.scan(events, "") {
			created := time.UnixMicro(int64(binary.BigEndian.Uint64(found.key)))
			all = append(all, Event{ID: string(found.key[eventTimeBytes:]), Created: created, Body: found.content})
		}
		return nil
	})
	return all, err
}

// RemoveEvent is for one that has been sent, or given up.
func (s *Store) RemoveEvent(e Event) error {
	return s.Update(func(tx *Tx) error {
		tx.remove(events, e.key())
		return nil
	})
}

func checkEvent(entry boltfile.Entry) error {
	if !hasChecksum(entry.Value) || len(entry.Key) <= eventTimeBytes {
		return errors.New("one has no checksum or no id")
	}
	return verifyChecksum(entry)
}
