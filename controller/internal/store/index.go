package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study/history"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The index is the buckets listing, runs and summaries. All of it can be made again from the others.

// indexedFormat is the first that has the index.
const indexedFormat = 4

// ListingKey orders experiments by when they were submitted.
func ListingKey(e *pb.Experiment) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(e.SubmittedUnixUs)), e.Id...)
}

func runKey(e *pb.Experiment) []byte { return append([]byte(e.PlanSha256+"/"), ListingKey(e)...) }

func (tx *Tx) index(e *pb.Experiment) {
	brief := proto.CloneOf(e)
	brief.EarlierRuns = nil
	tx.put(listing, ListingKey(e), brief)
	tx.putBytes(runs, runKey(e), []byte(e.Id))
	if e.State != experiment.Finished {
		tx.remove(summaries, []byte(e.Id))
	}
}

func (tx *Tx) unindex(e *pb.Experiment) {
	tx.remove(listing, ListingKey(e))
	tx.remove(runs, runKey(e))
	tx.remove(summaries, []byte(e.Id))
}

// Listed yields the experiments, newest first. They lack their earlier runs, so they must not be stored again.
func (tx *Tx) Listed() iter.Seq[*pb.Experiment] {
	return func(yield func(*pb.Experiment) bool) {
		for found := range tx.scanBack(listing, "") {
			if !yield(decode[pb.Experiment](tx, listing, found.content)) {
				return
			}
		}
	}
}

// Runs returns the latest experiments of a plan, as Listed gives them.
func (tx *Tx) Runs(planHash string, limit int) (latest []*pb.Experiment) {
	prefix := planHash + "/"
	for found := range tx.scanBack(runs, prefix) {
		if len(latest) == limit {
			break
		}
		e := get[pb.Experiment](tx, listing, found.key[len(prefix):])
		if e == nil {
			tx.abort("", errIndex)
		}
		latest = append(latest, e)
	}
	return latest
}

// scanBack yields the entries whose keys have a prefix, from the last.
func (tx *Tx) scanBack(bucket, prefix string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		cursor := tx.bucket(bucket).Cursor()
		last := func() ([]byte, []byte) {
			// No key goes on from its prefix with this byte.
			if after, _ := cursor.Seek([]byte(prefix + "\xff")); after == nil {
				return cursor.Last()
			}
			return cursor.Prev()
		}
		found, ok := tx.step(bucket, prefix, last)
		for ok && yield(found) {
			found, ok = tx.step(bucket, prefix, cursor.Prev)
		}
	}
}

// step moves a cursor. It stands apart so that a panic of the loop's body is not taken for damage.
func (tx *Tx) step(bucket, prefix string, move func() (key, value []byte)) (entry, bool) {
	defer tx.abortOnPanic("")
	key, value := move()
	if key == nil || !bytes.HasPrefix(key, []byte(prefix)) {
		return entry{}, false
	}
	return tx.verified(bucket, key, value), true
}

// Summary returns that of a finished experiment, and otherwise nil.
func (tx *Tx) Summary(id string) *pb.Summary { return get[pb.Summary](tx, summaries, []byte(id)) }

// summarize keeps the reading of an analysis out of any transaction.
func (s *Store) summarize(id string, packed []byte) (*pb.Summary, error) {
	var stored *pb.Snapshot
	if err := s.View(func(tx *Tx) error {
		stored = tx.planAndSchedule(id)
		return nil
	}); err != nil {
		return nil, err
	}
	analysis, err := unpacking(packed)
	if err != nil {
		return nil, err
	}
	return history.Summarize(stored, analysis), nil
}

func addIndex(tx *bbolt.Tx) error {
	if err := createBuckets(listing, runs, summaries)(tx); err != nil {
		return err
	}
	return fillIndex(tx)
}

// fillIndex indexes the experiments of a database that is whole. It keeps the summaries that are there.
func fillIndex(inner *bbolt.Tx) error {
	tx := &Tx{store: &Store{}, inner: inner}
	return tx.store.guard(func() error {
		// bbolt splits no page before the commit, so keys out of order would take quadratic time.
		all := tx.Experiments("")
		for _, e := range slices.Backward(all) {
			tx.index(e)
		}
		slices.SortFunc(all, func(a, b *pb.Experiment) int { return bytes.Compare([]byte(a.Id), []byte(b.Id)) })
		for _, e := range all {
			if e.State == experiment.Finished && tx.Summary(e.Id) == nil {
				tx.put(summaries, []byte(e.Id), tx.summarizeStored(e.Id))
			}
		}
		return tx.err
	})
}

// summarizeStored lets no damage that the first format had no checksum for keep the store from opening.
func (tx *Tx) summarizeStored(id string) *pb.Summary {
	stored := &pb.Snapshot{}
	analysis, err := unpacking(tx.getBytes(analyses, []byte(id)))
	if err := errors.Join(err, proto.Unmarshal(tx.getBytes(plans, []byte(id)), stored)); err != nil {
		return &pb.Summary{Omission: history.Unreadable}
	}
	return history.Summarize(stored, analysis)
}

var earlierRunsField = (&pb.Experiment{}).ProtoReflect().Descriptor().Fields().ByName("earlier_runs").Number()

// decodeWithoutEarlierRuns is for an experiment whose checksum covers them. They would double a start's work.
func decodeWithoutEarlierRuns(key, value []byte) (*pb.Experiment, error) {
	content, err := verifiedContent(key, value)
	if err != nil {
		return nil, err
	}
	var kept []byte
	for len(content) > 0 {
		field, _, size := protowire.ConsumeField(content)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		if field != earlierRunsField {
			kept = append(kept, content[:size]...)
		}
		content = content[size:]
	}
	e := &pb.Experiment{}
	return e, proto.Unmarshal(kept, e)
}

var errIndex = errors.New("its index does not match its experiments")

// checkIndex loses no experiment to damage that it finds, since a copy is indexed anew.
func (c *integrityCheck) checkIndex() {
	if !c.formatIsAtLeast(indexedFormat) {
		return
	}
	wanted := map[string]map[string]bool{listing: {}, runs: {}, summaries: {}}
	for id, found := range c.parts {
		if e := found.experiment; e != nil {
			wanted[listing][string(ListingKey(e))] = true
			wanted[runs][string(runKey(e))] = true
		}
		if found.experiment.GetState() == experiment.Finished {
			wanted[summaries][id] = true
		}
	}
	for _, name := range []string{listing, runs, summaries} {
		c.walk(name, func(entry boltfile.Entry) error {
			if !wanted[name][string(entry.Key)] || !hasChecksum(entry.Value) {
				return errIndex
			}
			delete(wanted[name], string(entry.Key))
			return verifyChecksum(entry)
		})
		if len(wanted[name]) > 0 {
			c.note(fmt.Errorf("among the %s, %w", name, errIndex))
		}
	}
}
