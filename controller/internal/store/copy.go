package store

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/orchestrator/orchestrator/controller/internal/store/boltfile"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// copyBatchBytes bounds the memory of a copy.
const copyBatchBytes = 32 << 20

// copyWhole makes a new database of what a full integrity check found whole, with a checksum on every value.
func (c *integrityCheck) copyWhole(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	db, err := openDatabase(path)
	if err != nil {
		return err
	}
	// Nothing uses the copy before the sync at its end.
	db.NoSync = true
	if err := migrate(db, migrations); err != nil {
		return errors.Join(err, db.Close())
	}
	to := &copier{check: c, reader: boltfile.NewReader(c.file, c.commit), db: db}
	for _, name := range []string{experiments, plans, analyses, attempts} {
		to.copyBucket(name, func(entry boltfile.Entry) bool { return c.isWhole(ownerOf(entry.Key)) })
	}
	to.copyBucket(summaries, func(entry boltfile.Entry) bool {
		finished := c.isWhole(string(entry.Key)) && c.parts[string(entry.Key)].experiment.State == experiment.Finished
		return finished && hasChecksum(entry.Value)
	})
	to.copyBucket(submissions, func(entry boltfile.Entry) bool {
		id, err := verifiedContent(entry.Key, entry.Value)
		return err == nil && c.isWhole(string(id))
	})
	to.copyBucket(tokens, func(entry boltfile.Entry) bool { return checkMessage[pb.Token](entry) == nil })
	to.copyBucket(agents, func(entry boltfile.Entry) bool { return checkMessage[pb.Agent](entry) == nil })
	to.copyBucket(studies, func(entry boltfile.Entry) bool { return c.wholeStudies[studyOf(entry.Key)] })
	to.copyBucket(events, func(entry boltfile.Entry) bool { return checkEvent(entry) == nil })
	for id, found := range c.parts {
		if !found.damaged {
			to.copyRest(id, found)
		}
	}
	to.add(0, fillIndex)
	to.flush()
	return errors.Join(to.err, db.Sync(), db.Close())
}

func (c *integrityCheck) isWhole(id string) bool { return c.parts[id] != nil && !c.parts[id].damaged }

// copier gathers entries into transactions. It remembers its first failure.
type copier struct {
	check      *integrityCheck
	reader     *boltfile.Reader
	db         *bbolt.DB
	batch      []func(*bbolt.Tx) error
	batchBytes int
	err        error
}

func (c *copier) copyBucket(name string, keep func(boltfile.Entry) bool) {
	bucket, found := c.check.buckets[name]
	if !found {
		return
	}
	// The integrity check has reported the faults.
	c.reader.Walk(bucket, func(entry boltfile.Entry) {
		if verifyChecksum(entry) == nil && keep(entry) {
			c.put(name, entry.Key, ensureChecksum(entry.Key, entry.Value))
		}
	})
}

// copyRest copies what is not a plain value under the experiment's id.
func (c *copier) copyRest(id string, found *parts) {
	if experiment.IsLive(found.experiment) {
		c.put(live, []byte(id), []byte{})
	}
	for name, bucket := range found.records {
		key := []byte(name)
		c.add(len(key), func(tx *bbolt.Tx) error {
			_, err := tx.Bucket([]byte(records)).CreateBucket(key)
			return err
		})
		faults := c.reader.Walk(bucket, func(entry boltfile.Entry) {
			value := ensureChecksum(slices.Concat(key, entry.Key), entry.Value)
			c.add(len(value), func(tx *bbolt.Tx) error {
				bucket := tx.Bucket([]byte(records)).Bucket(key)
				bucket.FillPercent = 1
				return bucket.Put(entry.Key, value)
			})
		})
		for _, fault := range faults {
			c.err = cmp.Or(c.err, fault.Cause)
		}
	}
}

func ensureChecksum(key, value []byte) []byte {
	if hasChecksum(value) {
		return value
	}
	return withChecksum(key, value)
}

func (c *copier) put(bucket string, key, value []byte) {
	c.add(len(value), func(tx *bbolt.Tx) error { return tx.Bucket([]byte(bucket)).Put(key, value) })
}

func (c *copier) add(size int, write func(*bbolt.Tx) error) {
	c.batch = append(c.batch, write)
	c.batchBytes += size
	if c.batchBytes >= copyBatchBytes {
		c.flush()
	}
}

func (c *copier) flush() {
	if c.err == nil {
		c.err = c.db.Update(func(tx *bbolt.Tx) error {
			for _, write := range c.batch {
				if err := write(tx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	c.batch = nil
	c.batchBytes = 0
}
