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
// Each released format has a fixture in tests/compatibility.
var migrations = []migration{
	createBuckets(meta, experiments, live, plans, attempts, records, analyses, submissions, tokens, agents),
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
	format, err := readFormat(db)
	switch {
	case err != nil:
		return err
	case format > len(steps):
		return fmt.Errorf("a newer version wrote this database in format %d, and this build reads up to %d; "+
			"upgrade orchestrator", format, len(steps))
	case format == len(steps):
		return nil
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

func readFormat(db *bbolt.DB) (format int, err error) {
	errForeign := errors.New("this is not a database of orchestrator")
	err = db.View(func(tx *bbolt.Tx) error {
		if first, _ := tx.Cursor().First(); first == nil {
			return nil
		}
		bucket := tx.Bucket([]byte(meta))
		if bucket == nil {
			return errForeign
		}
		format, err = strconv.Atoi(string(bucket.Get(formatKey)))
		if err != nil || format < 1 {
			return errForeign
		}
		return nil
	})
	return format, err
}
