package store

import (
	"errors"
	"fmt"
	"strconv"

	"go.etcd.io/bbolt"
)

// migration takes a database from one format to the next.
type migration func(*bbolt.Tx) error

// migrations[n] leads from format n to n+1, where an empty database has format 0. To change the layout, append one.
// Each released format has a fixture in tests/compatibility, and an integrity check and a copy must be able to read it.
var migrations = []migration{
	createBuckets(meta, experiments, live, plans, attempts, records, analyses, submissions, tokens, agents),
	// Values have checksums from here on. Those without still read, but the first release could not read the others.
	func(*bbolt.Tx) error { return nil },
	createBuckets(studies),
	addIndex,
	createBuckets(events),
}

var formatKey = []byte("format")

func createBuckets(names ...string) migration {
	return func(tx *bbolt.Tx) error {
		for _, name := range names {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return nil
	}
}

// migrate takes all the steps that a database lacks in one transaction, so that a failure leaves it as it was.
func migrate(db *bbolt.DB, steps []migration) error {
	format, err := readFormat(db, len(steps))
	if err != nil || format == len(steps) {
		return err
	}
	return db.Update(func(tx *bbolt.Tx) error {
		for from := format; from < len(steps); from++ {
			if err := steps[from](tx); err != nil {
				return fmt.Errorf("going from format %d to %d: %w", from, from+1, err)
			}
		}
		return tx.Bucket([]byte(meta)).Put(formatKey, []byte(strconv.Itoa(len(steps))))
	})
}

func readFormat(db *bbolt.DB, newest int) (format int, err error) {
	err = db.View(func(tx *bbolt.Tx) error {
		if bucket := tx.Bucket([]byte(meta)); bucket != nil {
			format, err = parseFormat(string(bucket.Get(formatKey)), newest)
		}
		return err
	})
	return format, err
}

func parseFormat(stored string, newest int) (int, error) {
	format, err := strconv.Atoi(stored)
	switch {
	case err != nil || format < 1:
		return 0, errors.New("this is not a database of orchestrator")
	case format > newest:
		return 0, fmt.Errorf("a newer version wrote this database in format %d, and this build reads up to %d; "+
			"upgrade orchestrator", format, newest)
	}
	return format, nil
}
