package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestMigrate(t *testing.T) {
	first := createBuckets(meta)
	second := createBuckets("second")
	third := createBuckets("third")
	broken := func(*bbolt.Tx) error { return errors.New("no room") }
	for name, c := range map[string]struct {
		before, steps []migration
		format        int
		buckets       string
		refusal       string
	}{
		"new":        {nil, []migration{first, second}, 2, "[meta second]", "<nil>"},
		"up to date": {[]migration{first}, []migration{broken}, 1, "[meta]", "<nil>"},
		"two behind": {[]migration{first}, []migration{broken, second, third}, 3, "[meta second third]", "<nil>"},
		"a failure":  {[]migration{first}, []migration{first, second, broken}, 1, "[meta]", "format 2 to 3: no room"},
		"newer":      {[]migration{first, second}, []migration{first}, 2, "[meta second]", "upgrade orchestrator"},
	} {
		t.Run(name, func(t *testing.T) {
			db, err := bbolt.Open(filepath.Join(t.TempDir(), databaseName), 0o600, nil)
			Must(t, err)
			defer db.Close()
			Must(t, migrate(db, c.before))
			Says(t, fmt.Sprint(migrate(db, c.steps)), c.refusal)

			format, err := readFormat(db, 9)
			Must(t, err)
			Equal(t, "format", format, c.format)
			var buckets []string
			Must(t, db.View(func(tx *bbolt.Tx) error {
				return tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
					buckets = append(buckets, string(name))
					return nil
				})
			}))
			Equal(t, "buckets", fmt.Sprint(buckets), c.buckets)
		})
	}
}

func TestAnotherProgramsDatabaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	db, err := bbolt.Open(filepath.Join(dir, databaseName), 0o600, nil)
	Must(t, err)
	Must(t, db.Update(createBuckets("theirs")))
	Must(t, db.Close())
	_, err = Open(dir)
	Says(t, fmt.Sprint(err), "not a database of orchestrator")
}
