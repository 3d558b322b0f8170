package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// uploadGrace is how long an upload may wait for the submit that uses it.
const uploadGrace = 24 * time.Hour

// ErrDeleted means that an experiment went while it was being read, and ErrLive that one cannot go yet.
var (
	ErrDeleted = errors.New("the experiment was deleted")
	ErrLive    = errors.New("the experiment is running; cancel it first")
)

// Delete removes an experiment with its logs, and the files that no other experiment uses.
func (s *Store) Delete(id string) error {
	var own []*pb.File
	if err := s.Update(func(tx *Tx) error {
		switch e := tx.Experiment(id); {
		case e == nil:
			return ErrDeleted
		case experiment.IsLive(e):
			return ErrLive
		}
		own = tx.Schedule(id).GetFiles()
		tx.deleteExperiment(id)
		return nil
	}); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.logDir(id)), s.removeUnusedFiles(own))
}

func (tx *Tx) deleteExperiment(id string) {
	key := tx.references().submissionOf[id]
	tx.unindex(tx.Experiment(id))
	for _, attempt := range tx.Attempts(id) {
		tx.remove(attempts, attemptKey(attempt.Key))
		tx.deleteRecords(attempt.Key)
	}
	for _, bucket := range []string{experiments, plans, analyses} {
		tx.remove(bucket, []byte(id))
	}
	for _, earlier := range tx.scan(analyses, id+"/") {
		tx.remove(analyses, earlier.key)
	}
	if key != "" && string(tx.getBytes(submissions, []byte(key))) == id {
		tx.remove(submissions, []byte(key))
	}
}

func (tx *Tx) deleteRecords(key *pb.AttemptKey) {
	defer tx.abortOnPanic(key.Experiment)
	if tx.recordsOf(key) != nil {
		tx.checkRecordPages(key)
		tx.check(tx.bucket(records).DeleteBucket(attemptKey(key)))
	}
}

func (s *Store) removeUnusedFiles(released []*pb.File) error {
	entries, err := os.ReadDir(string(s.Files))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return storageError(err)
	}
	// Within a write, so that no submit comes between the check and the removal.
	return s.Update(func(tx *Tx) error {
		for _, entry := range entries {
			isReleased := slices.ContainsFunc(released, func(file *pb.File) bool { return file.Sha256 == entry.Name() })
			if (isReleased || isAbandoned(entry)) && !tx.isUsed(entry.Name()) {
				// What stays is tried again at the next deletion.
				_ = os.Remove(filepath.Join(string(s.Files), entry.Name()))
			}
		}
		return nil
	})
}

func isAbandoned(upload fs.DirEntry) bool {
	info, err := upload.Info()
	return err == nil && time.Since(info.ModTime()) > uploadGrace
}
